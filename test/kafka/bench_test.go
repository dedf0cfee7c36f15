//go:build bench

package kafka_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakelog/test/harness"
)

var (
	storedGB   = flag.Int("stored-gb", 10, "gigabytes in the log that BenchmarkStart opens")
	perfEvents = flag.Int("perf-events", 1_000_000, "events that each run of BenchmarkBesideKafka moves")
)

// BenchmarkStart fills 1,000 partitions, kills the broker, and times it from its start to its first record.
func BenchmarkStart(b *testing.B) {
	const partitions, batchSize = 1000, 100_000
	server := harness.StartBroker(b)
	conn := dial(b, server.Addr)
	ask(conn, createRequest("t", partitions))
	value := make([]byte, batchSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	w, began := newWriter(conn, nil), time.Now()
	for round := range int32(*storedGB * 1e9 / partitions / batchSize) {
		batch := w.batch(round, kmsg.Record{Value: value})
		for first := int32(0); first < partitions; first += 50 {
			for partition := range int32(50) {
				conn.send(w.produce(9, "t", first+partition, batch))
			}
			for range 50 {
				require.Empty(b, codes(conn.receive(&kmsg.ProduceRequest{Version: 9})))
			}
		}
	}
	b.ReportMetric(float64(*storedGB)*1e3/time.Since(began).Seconds(), "fill-MB/s")
	reportIdle := func(unit string) {
		time.Sleep(10 * time.Second)
		b.ReportMetric(float64(residentBytes(b, server.Pid()))/1e6, unit)
	}
	reportIdle("idle-after-fill-MB")
	server.Kill()
	cpu, peak := server.Usage()
	b.ReportMetric(cpu.Seconds()/float64(*storedGB), "fill-cpu-s/GB")
	b.ReportMetric(float64(peak)/1e6, "fill-peak-MB")

	began = time.Now()
	server.Restart()
	require.NotEmpty(b, ask(dial(b, server.Addr), fetchRequest("t", partitions/2, 0)).Topics[0].Partitions[0].RecordBatches)
	b.ReportMetric(time.Since(began).Seconds(), "ready-s")
	reportIdle("idle-after-start-MB")
	b.ReportMetric(0, "ns/op")
}

func residentBytes(t testing.TB, pid int) int64 {
	kilobytes, err := strconv.ParseInt(strings.TrimSpace(harness.Output(t, exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)))), 10, 64)
	require.NoError(t, err)
	return kilobytes << 10
}

// BenchmarkBesideKafka has Kafka's own perf tools write change events, uncompressed, while they read them, and then read them again.
func BenchmarkBesideKafka(b *testing.B) {
	events := writeFile(b, "events.txt", changeEvents())
	b.Run("lakelog", func(b *testing.B) { passEvents(b, harness.StartBroker(b), events) })
	b.Run("kafka-synced", func(b *testing.B) { passEvents(b, harness.StartKafka(b), events, "flush.messages=1") })
	b.Run("kafka-unsynced", func(b *testing.B) { passEvents(b, harness.StartKafka(b), events) })
}

func passEvents(b *testing.B, server *harness.Broker, events string, configs ...string) {
	for _, producers := range []int{1, 64} {
		topic := "events-" + strconv.Itoa(producers)
		require.Empty(b, codes(ask(dial(b, server.Addr), createRequest(topic, 8, configs...))))
		rates := regexp.MustCompile(`(?m)^(\w+) (\d+)$`).FindAllStringSubmatch(harness.Output(b, harness.JavaCommand(b, harness.KafkaClassPath(b),
			"-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", filepath.Join("testdata", "Perf.java"),
			server.Addr, topic, events, strconv.Itoa(*perfEvents), strconv.Itoa(producers))), -1)
		require.Len(b, rates, 2)
		for _, rate := range rates {
			perSecond, _ := strconv.ParseFloat(rate[2], 64)
			b.ReportMetric(perSecond, fmt.Sprintf("%s-of-%d/s", rate[1], producers))
		}
	}
	server.Kill()
	cpu, peak := server.Usage()
	b.ReportMetric(cpu.Seconds(), "cpu-s")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	b.ReportMetric(0, "ns/op")
}

// changeEvents returns updates of about 600 bytes in Debezium's form, one a line.
func changeEvents() string {
	random := rand.New(rand.NewPCG(1, 1))
	var lines strings.Builder
	for id := range 1000 {
		row := func() string {
			return fmt.Sprintf(`{"id":%d,"customer":%d,"status":"shipped","total":"%d.50","note":"%x%x%x%x","updated_at":%d}`,
				id, random.Int32(), random.IntN(1000), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), baseTime+id)
		}
		fmt.Fprintf(&lines, `{"before":%s,"after":%s,"source":{"connector":"mysql","name":"lakelog","ts_ms":%d,"snapshot":"false",`+
			`"db":"shop","table":"orders","server_id":1,"gtid":null,"file":"binlog.000007","pos":%d,"row":0},"op":"u","ts_ms":%[3]d}`+"\n",
			row(), row(), baseTime+id, random.Int32())
	}
	return lines.String()
}
