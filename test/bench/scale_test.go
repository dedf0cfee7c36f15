//go:build bench

package bench

import "testing"

// tenfold holds pairs of variants, of which the second has ten times what the name says.
var tenfold = []struct {
	name         string
	small, large variant
}{
	{"rows", variant{}, variant{rows: 10}},
	// The backlog stays the same, so that only the index of hashed keys grows.
	{"keys", variant{shape: compositeKey, rows: 0.5, changes: 100_000}, variant{shape: compositeKey, rows: 5, changes: 100_000}},
	{"tables", variant{shape: plain.times(200), rows: 0.1}, variant{shape: plain.times(2000)}},
	{"partitions", variant{config: partitionedIn(100), rows: 0.1}, variant{config: partitionedIn(1000)}},
}

// BenchmarkScale compares the cost of a row or a change with that in a job of ten times the size.
func BenchmarkScale(b *testing.B) {
	mysql := startMySQL(b)
	report := newTable(b, "ten times the\t\tCPU µs each: small\tlarge\tratio\twall µs each: small\tlarge\tratio\tpeak MB: small\tlarge\t")
	for _, pair := range tenfold {
		b.Run(pair.name, func(b *testing.B) {
			small, large := pair.small.measure(b, mysql), pair.large.measure(b, mysql)
			for i := range small {
				smallCPU, smallWall := small[i].microsEach()
				largeCPU, largeWall := large[i].microsEach()
				report.line("%s\t%s\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%d\t%d\t", pair.name, small[i].work,
					smallCPU, largeCPU, largeCPU/smallCPU, smallWall, largeWall, largeWall/smallWall, small[i].peak/1e6, large[i].peak/1e6)
			}
		})
	}
}

func (m measurement) microsEach() (cpu, wall float64) {
	return m.cpu.Seconds() * 1e6 / float64(m.count), m.wall.Seconds() * 1e6 / float64(m.count)
}
