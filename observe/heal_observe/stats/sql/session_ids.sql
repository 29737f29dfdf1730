SELECT DISTINCT coalesce(session, '') AS id FROM period
