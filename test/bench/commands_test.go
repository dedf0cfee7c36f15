//go:build bench

package bench

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakelog/test/harness"
)

// BenchmarkCommands times the other commands, and starts, on the plain table after its backlog.
func BenchmarkCommands(b *testing.B) {
	mysql, small := startMySQL(b), plain
	small.name = "small"
	small.fill(b, mysql, 10)
	plain.fill(b, mysql, *wideRows)
	direct, log := newPipeline(b, "direct", mysql, plain, nil), newPipeline(b, "log", mysql, plain, nil)
	report := newTable(b, "\twall s\tCPU s\tpeak MB\t")
	line := func(work string, c cost) {
		report.line("%s\t%.2f\t%.2f\t%d\t", work, c.wall.Seconds(), c.cpu.Seconds(), c.peak/1e6)
	}
	command := func(work string, args ...string) { line(work, timeFloor(b, exec.Command(harness.Binary(b), args...))) }

	line("first load", timeRoute(b, direct))
	log.Once()
	writeBacklog(b, mysql, plain.backlog(*wideRows, *wideRows/5, usualTransaction))
	log.Once()
	direct.Once()
	table, brokers := plain.table(0), "--brokers="+log.Broker.Addr
	command("verify", append([]string{"verify", "--source", direct.Source}, direct.LakeArgs()...)...)
	command("scan as JSON", append([]string{"scan", table, "--output=json"}, direct.LakeArgs()...)...)
	command("history of a table", "history", table, brokers)
	command("history of a row", "history", table, brokers, "--key=id=7")
	dir := harness.TempDir(b)
	command("replay", "replay", brokers, "--lake", filepath.Join(dir, "lake"), "--data", filepath.Join(dir, "data"))

	changeOne := "UPDATE " + table + " SET k = k + 1 ORDER BY id LIMIT 1"
	mysql.Exec(b, changeOne)
	line("start, one change, exit", timeRoute(b, direct))
	mysql.Exec(b, changeOne)
	require.NoError(b, os.RemoveAll(direct.Data))
	line("the same without the index", timeRoute(b, direct))

	// The first run finds the deleted rows overdue, and a later one waits for their files to be rewritten.
	direct.LakeFlags = append(direct.LakeFlags, "--erase-after=1s")
	var upkeep cost
	direct.Await("a rewrite", func() error {
		if upkeep = timeRoute(b, direct); !strings.Contains(direct.RunPlain("snapshots", table, "--lake", direct.Lake, "--data", direct.Data), "replace") {
			return errors.New("no snapshot replaces files")
		}
		return nil
	})
	line("upkeep: rewrite the table", upkeep)
	plain.check(b, direct, mysql)

	tiny := newPipeline(b, "direct", mysql, small, nil)
	line("ten rows, start to exit", timeRoute(b, tiny))
	small.check(b, tiny, mysql)
}
