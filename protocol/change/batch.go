package change

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// Op is what happened to a row of a batch.
type Op uint8

// An update is two adjacent rows, Before and then After, whose keys may differ.
//
// While a keyed table loads, Insert, After and Read all mean "this key now has this row", and Before
// and Delete may name a key that has not arrived. Read rows of one load never repeat a key.
const (
	Read Op = iota // a row that a load found
	Insert
	Before
	After
	Delete
)

// Removes reports whether the row leaves the table.
func (o Op) Removes() bool { return o == Before || o == Delete }

// Batch is a run of one table's changed rows, in source order, held in columns. Every row is whole.
// A batch may span transactions; batches of different tables are ordered only against other events.
type Batch struct {
	Table   *Table
	Ops     []Op
	Columns []Vector
	// Origins says where the rows came from, in runs.
	Origins []Origin
}

// Origin is the place in the source of a run of rows, or of a table event.
type Origin struct {
	// FirstRow is where the run starts in its batch. It ends where the next one starts.
	FirstRow int
	// Offset is where the rows event, or the statement, starts in Transaction.File.
	Offset uint64
	// Transaction is the one that committed the rows; its End is not yet known. For Read rows it is
	// the empty transaction at the stream's position.
	Transaction Transaction
}

// Position returns the origin's file and offset, by which origins are ordered.
func (o *Origin) Position() Position { return Position{File: o.Transaction.File, Offset: o.Offset} }

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch, reusing the memory of a released one.
func NewBatch(table *Table) *Batch {
	b := batches.Get().(*Batch)
	b.Table, b.Ops, b.Origins = table, b.Ops[:0], b.Origins[:0]
	b.Columns = slices.Grow(b.Columns[:0], len(table.Columns))[:len(table.Columns)]
	for i := range b.Columns {
		v := &b.Columns[i]
		*v = Vector{table.Columns[i].Type.InWords(), v.Nulls[:0], v.Words[:0], v.Data[:0], v.Ends[:0]}
	}
	return b
}

// mostGuessedBytes bounds the room that is made on a guess.
const mostGuessedBytes = 8 << 20

// Expect makes room for about so many times the present rows, as growing by steps would copy them several times.
func (b *Batch) Expect(times float64) {
	more := min(times*1.05, mostGuessedBytes/float64(b.Size()+1)) - 1
	if more <= 0 {
		return
	}
	b.Ops = grow(b.Ops, more)
	for i := range b.Columns {
		v := &b.Columns[i]
		v.Nulls, v.Words, v.Data, v.Ends = grow(v.Nulls, more), grow(v.Words, more), grow(v.Data, more), grow(v.Ends, more)
	}
}

func grow[T any](items []T, times float64) []T {
	return slices.Grow(items, int(times*float64(len(items))))
}

// Release hands the batch's memory back. Its owner may call it once, or leave it to the collector.
func (b *Batch) Release() { batches.Put(b) }

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Ops) }

// Size returns the bytes that the rows take.
func (b *Batch) Size() int {
	size := len(b.Ops)
	for i := range b.Columns {
		size += b.Columns[i].Size()
	}
	return size
}

// Truncate keeps the first n rows, and the memory of the rest.
func (b *Batch) Truncate(n int) {
	b.Ops = b.Ops[:n]
	for i := range b.Columns {
		b.Columns[i].Truncate(n)
	}
}

// AppendRow adds a row of a batch with the same columns.
func (b *Batch) AppendRow(op Op, from *Batch, row int) {
	b.Ops = append(b.Ops, op)
	for i := range b.Columns {
		b.Columns[i].AppendFrom(&from.Columns[i], row)
	}
}

// AppendKey appends bytes that stand for the values of a row in the columns at the given places.
// They are equal when the values are equal bit for bit. For every kind but floats they also sort as
// the values do: nulls first, numbers by value, text by bytes. Widening a column changes them.
func (b *Batch) AppendKey(key []byte, places []int, row int) []byte {
	for _, place := range places {
		v := &b.Columns[place]
		switch {
		case v.Nulls[row]:
			key = append(key, 0)
		case v.InWords:
			key = binary.BigEndian.AppendUint64(append(key, 1), uint64(v.Words[row])^1<<63)
		case b.Table.Columns[place].Type.Kind == Decimal:
			value := v.Bytes(row)
			key = append(append(key, 1, value[0]^0x80), value[1:]...)
		default:
			key = appendEscaped(append(key, 1), v.Bytes(row))
		}
	}
	return key
}

// appendEscaped ends a value with 00 00 and writes each zero inside it as 00 FF, so that the parts
// of a composite key cannot run together.
func appendEscaped(key, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(key, value...), 0, 0)
		}
		key = append(append(key, value[:zero]...), 0, 0xFF)
		value = value[zero+1:]
	}
}
