SELECT "gen_ai.session.id" FROM log WHERE starts_with("gen_ai.session.id", $prefix)
GROUP BY 1 ORDER BY max(time_unix_nano) DESC, 1
