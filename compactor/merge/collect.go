package merge

import (
	"slices"

	"lakelog/protocol/change"
	"lakelog/storage/lake"
)

// collect moves the rows that stand out of a range of the batches, and releases those.
func (n *netting) collect(first, end int) (changes lake.Changes) {
	var puts, removes []int32
	for i := first; i < end; i++ {
		batch := n.batches[i]
		puts, removes = puts[:0], removes[:0]
		for row, stands := range n.stands[i] {
			if stands && batch.Ops[row].Removes() {
				removes = append(removes, int32(row))
			} else if stands {
				puts = append(puts, int32(row))
			}
		}
		// A batch that drops many of its rows would hold more memory than its size says.
		if changes.Remove = appendRows(changes.Remove, batch, removes); 4*len(puts) >= 3*batch.Len() {
			changes.Put = append(changes.Put, keepRows(batch, puts))
			continue
		}
		changes.Put = appendRows(changes.Put, batch, puts)
		batch.Release()
	}
	return changes
}

// keepRows moves some rows, given in order, to the front of their batch, and drops the others.
func keepRows(batch *change.Batch, rows []int32) *change.Batch {
	if len(rows) == batch.Len() {
		return batch
	}
	batch.Ops, batch.Origins = appendChosen(batch.Ops[:0], batch.Ops, rows), nil
	for i := range batch.Columns {
		v := &batch.Columns[i]
		if v.Nulls = appendChosen(v.Nulls[:0], v.Nulls, rows); v.InWords {
			v.Words = appendChosen(v.Words[:0], v.Words, rows)
			continue
		}
		// An end that has been overwritten is read again only if no row before it was dropped, so it is unchanged.
		size := 0
		for to, row := range rows {
			size += copy(v.Data[size:], v.Bytes(int(row)))
			v.Ends[to] = uint32(size)
		}
		v.Data, v.Ends = v.Data[:size], v.Ends[:len(rows)]
	}
	return batch
}

// appendRows copies rows to the last of some batches, or to a new one.
func appendRows(batches []*change.Batch, from *change.Batch, rows []int32) []*change.Batch {
	if len(rows) == 0 {
		return batches
	}
	if len(batches) == 0 || batches[len(batches)-1].Size() >= batchBytes/2 {
		batches = append(batches, change.NewBatch(from.Table))
	}
	to := batches[len(batches)-1]
	to.Ops = appendChosen(to.Ops, from.Ops, rows)
	for i := range to.Columns {
		v, w := &to.Columns[i], &from.Columns[i]
		v.Nulls = appendChosen(v.Nulls, w.Nulls, rows)
		if v.InWords {
			v.Words = appendChosen(v.Words, w.Words, rows)
			continue
		}
		v.Data, v.Ends = slices.Grow(v.Data, len(w.Data)*len(rows)/w.Len()), slices.Grow(v.Ends, len(rows))
		for _, row := range rows {
			v.Data = append(v.Data, w.Bytes(int(row))...)
			v.Ends = append(v.Ends, uint32(len(v.Data)))
		}
	}
	return batches
}

func appendChosen[T any](to, from []T, rows []int32) []T {
	to = slices.Grow(to, len(rows))
	for _, row := range rows {
		to = append(to, from[row])
	}
	return to
}

func appendAll(v, from *change.Vector) {
	v.Nulls, v.Words = append(v.Nulls, from.Nulls...), append(v.Words, from.Words...)
	for _, end := range from.Ends {
		v.Ends = append(v.Ends, uint32(len(v.Data))+end)
	}
	v.Data = append(v.Data, from.Data...)
}
