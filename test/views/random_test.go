package views

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakelog/test/harness"
	"lakelog/test/pipeline"
)

var seeds = flag.Int("seeds", 3, "how many seeds each random test tries")

type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 7))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// Rows of child follow those of parent by a foreign key, and bag has no key.
var randomTables = []string{"parent", "child", "plain", "bag"}

const randomColumns = "n INT, s VARCHAR(9), m DECIMAL(6,2), d DATE, spare INT"

const randomSchema = "CREATE TABLE parent (id INT PRIMARY KEY, " + randomColumns + ");" +
	"CREATE TABLE child (id INT PRIMARY KEY, " + randomColumns + ", FOREIGN KEY (n) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE SET NULL);" +
	"CREATE TABLE plain (id INT PRIMARY KEY, " + randomColumns + ") CHARSET utf8mb4; CREATE TABLE bag (id INT NOT NULL, " + randomColumns + ")"

func (d dice) value(column string) string {
	if column != "id" && d.IntN(6) == 0 {
		return "NULL"
	}
	switch column {
	case "s":
		return d.pick("'e'", "'É'", "'e '", "'ss'", "'ß'", "''", "'東京'")
	case "m":
		return d.pick("1", "2.00", "2.50", "-3.25", "0")
	case "d":
		return d.pick("'2024-02-29'", "'2024-03-31'", "'1999-12-31'")
	}
	return fmt.Sprint(d.IntN(12))
}

func (d dice) change() string {
	table, column := d.pick(randomTables...), d.pick("id", "n", "s", "m", "d", "spare")
	switch d.IntN(8) {
	case 0:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %s", table, d.value("id"))
	case 1, 2, 3:
		return fmt.Sprintf("UPDATE IGNORE %s SET %s = %s WHERE id %% 5 = %d", table, column, d.value(column), d.IntN(5))
	}
	row := strings.Join([]string{d.value("id"), d.value("n"), d.value("s"), d.value("m"), d.value("d")}, ", ")
	return fmt.Sprintf("INSERT IGNORE INTO %s (id, n, s, m, d) VALUES (%s)%s", table, row, d.pick("", ", ("+row+")"))
}

func (d dice) transactions(count int) string {
	var sql strings.Builder
	sql.WriteString("BEGIN;")
	for range count {
		sql.WriteString(d.change() + d.pick(";", ";", "; COMMIT; BEGIN;"))
	}
	return sql.String() + "COMMIT"
}

// upheavals change more than rows. A step number fills each one in.
var upheavals = []string{
	"TRUNCATE bag; DO %d",
	"ALTER TABLE child ADD extra%d INT DEFAULT 3 FIRST",
	"ALTER TABLE plain MODIFY n BIGINT, MODIFY m DECIMAL(2%d,2)",
	"ALTER TABLE bag MODIFY m DECIMAL(1%d,1)",
	"ALTER TABLE plain CHANGE n was%d INT, CHANGE spare n INT, ADD spare INT",
	"CREATE TABLE next LIKE plain; INSERT INTO next SELECT * FROM plain WHERE id > 2; RENAME TABLE plain TO old%d, next TO plain",
	"ALTER TABLE bag MODIFY s VARCHAR(1%d) COLLATE utf8mb4_bin",
}

func (d dice) condition(a, b string) string {
	return strings.NewReplacer("A", a, "B", b).Replace(d.pick(
		"A.m < B.m", "A.id <> B.id", "B.n > 3", "A.n is null", "B.id is null or A.m > 0", "A.s like 'e%'", "coalesce(B.m, 1) >= 1", "A.d <= B.d", "B.s in ('e', 'ss')"))
}

func (d dice) view() settings {
	var from string
	var fields, key []string
	tables, keyed := 1+d.IntN(4), d.IntN(4) > 0
	joins := []string{"A.n = B.id", "A.id + 1 = B.id", "B.n = A.id", "A.n = B.n", "A.s = B.s", "A.m = B.n", "A.d = B.d and A.id % 2 = B.id % 2"}
	// In a view that only looks rows up, the first table's key is enough.
	looksUp := d.IntN(3) == 0
	if looksUp {
		joins = joins[:2]
	}
	for i := range tables {
		table, alias, earlier := d.pick(randomTables...), fmt.Sprint("t", i), fmt.Sprint("t", d.IntN(max(i, 1)))
		named := strings.NewReplacer("A", earlier, "B", alias)
		if i == 0 {
			from = table + " t0"
		} else {
			from += d.pick(" join ", " left join ") + table + " " + alias + " on " + named.Replace(d.pick(joins...)) +
				d.pick("", "", " and ("+d.condition(earlier, alias)+")")
		}
		fields = append(fields, named.Replace(d.pick("B.s", "B.m", "B.d", "B.n", "concat(A.s, '-', B.n)", "A.m * B.m - B.n", "A.m / B.n",
			"case when A.n > B.n then upper(B.s) else 'no' end", "B.d + interval A.n month", "A.s = B.s"))+fmt.Sprint(" as c", i))
		if keyed = keyed && table != "bag"; i == 0 {
			fields, key = append(fields, "t0.id as k0"), append(key, "k0")
		} else if !looksUp {
			fields, key = append(fields, fmt.Sprintf("coalesce(%s.id, -1) as k%d", alias, i)), append(key, fmt.Sprint("k", i))
		}
	}
	if !keyed {
		key = nil
	}
	where := d.pick("", " where "+d.condition(fmt.Sprint("t", d.IntN(tables)), fmt.Sprint("t", d.IntN(tables))))
	return settings{Select: "select " + strings.Join(fields, ", ") + " from " + from + where, Key: key}
}

func TestRandomViewsOverRandomWorkloads(t *testing.T) {
	harness.SharedMySQL(t).NeedsMySQL(t, "utf8mb4_0900 collations, and other rules for expressions")
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := newDice(seed)
			r := newRig(t, pipeline.Routes[seed%2], randomSchema+";"+d.transactions(100))
			if seed%3 == 2 {
				r.AsLakeSoul(harness.SharedPostgres(t), nil)
			}
			views := map[string]settings{}
			for i := range 8 {
				views[fmt.Sprint("lake.v", i)] = d.view()
			}
			r.define(views)
			r.Start()
			r.awaitEqual()
			for step := range 6 {
				r.exec(d.transactions(20))
				switch step {
				case 1, 4:
					r.exec(fmt.Sprintf(d.pick(upheavals...), step) + ";" + d.transactions(5) + ";" + fmt.Sprintf(d.pick(upheavals...), step+1))
				case 2:
					r.Crash(len(r.Services)-1, true)
				case 3:
					r.Kill()
					views["lake.v0"], views["lake.added"] = d.view(), d.view()
					r.define(views)
					r.Start()
				}
				r.exec(d.transactions(20))
				r.awaitEqual()
			}
			r.Stop()
			r.Once()
			require.NoError(t, r.CompareAnswers(r.selects))
		})
	}
}
