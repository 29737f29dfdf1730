-- A session's stamp moves when it gains or loses an event, or one is revised.
SELECT "gen_ai.session.id", concat_ws(':', count(*), max(time_unix_nano), sum("heal.revision")), count(*)
FROM log WHERE "gen_ai.session.id" IS NOT NULL GROUP BY 1 ORDER BY max(time_unix_nano) DESC, 1
