/** Each runs on any profile. web/tests/questions.spec.ts tries them all. */
export const SQL_EXAMPLES: Readonly<Record<string, string>> = {
  "Costliest ops": `SELECT side, op, count(*) AS count, round(sum(self_us), 1) AS self_us
FROM events
WHERE side IS NOT NULL AND op IS NOT NULL
GROUP BY side, op ORDER BY 4 DESC LIMIT 50`,
  "Longest events": `SELECT name, kind, step, start_us, duration_us
FROM events
WHERE side IS NOT NULL AND kind != 'step'
ORDER BY duration_us DESC LIMIT 50`,
  "Ops that vary": `SELECT op, count(*) AS count,
  round(median(self_us), 1) AS median_us, round(percentile(self_us, 99), 1) AS p99_us
FROM events
WHERE side IS NOT NULL AND op IS NOT NULL AND self_us IS NOT NULL
GROUP BY op ORDER BY p99_us - median_us DESC LIMIT 50`,
  "Slowest steps": "SELECT * FROM steps ORDER BY duration_us DESC LIMIT 10",
  "All tables": "SELECT * FROM schema_tables",
  "Columns of events": "SELECT name, type, meaning FROM schema_columns WHERE table_name = 'events'",
};
