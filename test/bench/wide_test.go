//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakelog/test/harness"
	"lakelog/test/pipeline"
)

var wideRows = flag.Int("wide-rows", 500_000, "rows of the plain table in BenchmarkWide; the others have about as many bytes")

// variant is the plain table on the direct route, but for what it sets.
type variant struct {
	name  string
	shape shape
	// rows is a multiple of -wide-rows.
	rows float64
	// changes is the size of the backlog, if not a fifth of the rows.
	changes        int
	route          string
	perTransaction int
	// s3Delay puts the lake on MinIO, and holds each request for so long.
	s3Delay *time.Duration
	// setup is SQL that comes before the table. In it and in config, DB stands for the database.
	setup, config string
	backlog       func(s shape, changes int) iter.Seq[string]
}

// children each have one of as many parents as [kinds] makes.
var children = plainWith("kind INT, PRIMARY KEY (id), FOREIGN KEY (kind) REFERENCES kinds (kind) ON DELETE CASCADE",
	func(random *rand.Rand, _ int) string { return "," + strconv.Itoa(random.IntN(kindCount)) })

const kindCount = 10_000

var kinds = "CREATE TABLE DB.kinds (kind INT PRIMARY KEY, label VARCHAR(20)); INSERT INTO DB.kinds VALUES " +
	repeat(kindCount, func(i int) string { return fmt.Sprintf(",(%d,'kind %[1]d')", i) })[1:]

func partitionedIn(buckets int) string {
	return fmt.Sprintf("tables: {DB.t0: {partition-by: ['bucket(%d, k)']}}", buckets)
}

var variants = []variant{
	{name: "plain"},
	{name: "narrow", shape: narrow, rows: 4},
	{name: "200_columns", shape: wide, rows: 0.15},
	{name: "uuid_key", shape: uuidKey},
	{name: "composite_key", shape: compositeKey},
	{name: "no_key", shape: keyless},
	{name: "json", shape: documents},
	{name: "blobs", shape: blobs, rows: 0.01},
	{name: "legacy_text", shape: legacyText},
	{name: "one_row_transactions", perTransaction: 1},
	{name: "one_transaction", perTransaction: 1 << 40},
	{name: "hot_key", backlog: func(s shape, changes int) iter.Seq[string] {
		text := strings.Repeat("UPDATE "+s.table(0)+" SET k = k + 1 WHERE id = 1;", usualTransaction) + "COMMIT"
		return slices.Values(slices.Repeat([]string{text}, changes/usualTransaction))
	}},
	{name: "2000_tables", shape: plain.times(2000)},
	{name: "minio", s3Delay: new(time.Duration(0))},
	{name: "slow_s3", s3Delay: new(50 * time.Millisecond)},
	{name: "log", route: "log"},
	{name: "lakesoul", route: "lakesoul"},
	{name: "1000_partitions", config: partitionedIn(1000)},
	{name: "view", shape: children, setup: kinds,
		config: "views: {joined.t: {key: [id], select: 'select id, k, c, label from t0 join kinds using (kind)'}}"},
	{name: "cascades", shape: children, setup: kinds, backlog: func(s shape, _ int) iter.Seq[string] {
		return slices.Values([]string{repeat(kindCount/5, func(i int) string { return fmt.Sprintf("DELETE FROM %s.kinds WHERE kind = %d; COMMIT;", s.name, i) })})
	}},
}

// BenchmarkWide times other shapes, workloads and lakes, by the bytes that MySQL sends for them.
func BenchmarkWide(b *testing.B) {
	mysql := startMySQL(b)
	report := newTable(b, "\t\trows\tMB\twall s\t× floor\tCPU s\tCPU ms per MB\tCPU µs per row\tpeak MB\t")
	for _, v := range variants {
		b.Run(v.name, func(b *testing.B) {
			for _, m := range v.measure(b, mysql) {
				wall, cpu := m.wall.Seconds(), m.cpu.Seconds()
				report.line("%s\t%s\t%d\t%.1f\t%.2f\t%.2f\t%.2f\t%.1f\t%.1f\t%d\t", v.name, m.work, m.count, m.sentMB,
					wall, wall/m.floor.Seconds(), cpu, cpu*1e3/m.sentMB, cpu*1e6/float64(m.count), m.peak/1e6)
			}
		})
	}
}

// measurement is a variant's load or backlog, of so many rows or changes.
type measurement struct {
	cost
	work   string
	count  int
	sentMB float64
	floor  time.Duration
}

// measure times a load and then a backlog, and checks the result.
func (v variant) measure(b *testing.B, mysql *harness.MySQL) []measurement {
	s, count := v.shape, int(float64(*wideRows)*cmp.Or(v.rows, 1))
	if s.columns == "" {
		s = plain
	}
	s.name = "wide_" + v.name
	mysql.Exec(b, strings.ReplaceAll("CREATE DATABASE DB;"+v.setup, "DB", s.name))
	defer mysql.Exec(b, "DROP DATABASE "+s.name)
	s.fill(b, mysql, count)
	p := v.pipeline(b, mysql, s)
	catchUp := func(work string, count int, floor *exec.Cmd) measurement {
		settle(b, mysql, s)
		before := sentMB(b, mysql)
		m := measurement{work: work, count: count, floor: timeFloor(b, floor).wall}
		m.sentMB = sentMB(b, mysql) - before
		m.cost = timeRoute(b, p)
		return m
	}
	load := catchUp("load", count, s.drain(b, mysql))
	changes := cmp.Or(v.changes, count/5)
	texts := s.backlog(count, changes, cmp.Or(v.perTransaction, usualTransaction))
	if v.backlog != nil {
		texts = v.backlog(s, changes)
	}
	backlog := catchUp("backlog", changes, readBinlog(b, mysql, writeBacklog(b, mysql, texts)))
	s.check(b, p, mysql)
	return []measurement{load, backlog}
}

func sentMB(b *testing.B, mysql *harness.MySQL) float64 {
	sent, err := strconv.ParseFloat(mysql.Value(b, "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Bytes_sent'"), 64)
	require.NoError(b, err)
	return sent / 1e6
}

func (v variant) pipeline(b *testing.B, mysql *harness.MySQL, s shape) *pipeline.Pipeline {
	var s3 *harness.MinIO
	if v.s3Delay != nil {
		s3 = harness.SharedMinIO(b)
	}
	p := newPipeline(b, cmp.Or(v.route, "direct"), mysql, s, s3)
	if s3 != nil && *v.s3Delay > 0 {
		server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3.Addr})
		slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(*v.s3Delay)
			server.ServeHTTP(w, r)
		}))
		b.Cleanup(slow.Close)
		p.Env = append(p.Env, "AWS_ENDPOINT_URL="+slow.URL)
	}
	if v.config != "" {
		config := filepath.Join(harness.TempDir(b), "lakelog.yaml")
		require.NoError(b, os.WriteFile(config, []byte(strings.ReplaceAll(v.config, "DB", s.name)), 0o600))
		p.LakeFlags = append(p.LakeFlags, "--config", config)
	}
	return p
}
