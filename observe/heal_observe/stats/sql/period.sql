SET VARIABLE since = $since::BIGINT
