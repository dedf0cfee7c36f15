package lookup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"lakelog/protocol/change"
)

const (
	rowsSpace = 0
	// Rows are found, and indexed, in pieces of about this size.
	pieceBytes = 1 << 20
)

// Table is a copy of one table's rows, under one schema.
type Table struct {
	db       *disk
	number   uint32
	schema   *change.Table
	identity []int
	// indexes holds the places of each index's columns. Index i has the key space i+1.
	indexes [][]int

	rowKey, entry, other, value []byte
}

const prefixBytes = 6

func (t *Table) prefix(key []byte, space int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(key[:0], t.number), uint16(space))
}

// Drop ends the look-up and frees its space.
func (t *Table) Drop() error {
	return t.db.DeleteRange(t.prefix(nil, rowsSpace), binary.BigEndian.AppendUint32(nil, t.number+1), pebble.NoSync)
}

// Apply follows changed rows, in order. The batch stays the caller's.
func (t *Table) Apply(rows *change.Batch) error {
	var writes *pebble.Batch
	apply := t.applyKeyed
	if len(t.schema.Key) > 0 {
		writes = t.db.NewBatch()
	} else {
		writes, apply = t.db.NewIndexedBatch(), t.applyCounted
	}
	for row := range rows.Len() {
		if err := apply(writes, rows, row); err != nil {
			return errors.Join(err, writes.Close())
		}
	}
	return t.db.commit(writes)
}

func (t *Table) applyKeyed(writes *pebble.Batch, rows *change.Batch, row int) error {
	t.rowKey = rows.AppendKey(t.prefix(t.rowKey, rowsSpace), t.identity, row)
	if rows.Ops[row].Removes() {
		return t.store(writes, rows, row, 0)
	}
	return t.store(writes, rows, row, 1)
}

// applyCounted knows a row of a table with no key by its hash, as the row may be huge.
func (t *Table) applyCounted(writes *pebble.Batch, rows *change.Batch, row int) error {
	t.value = appendRow(t.value[:0], rows, row)
	hash := sha256.Sum256(t.value)
	t.rowKey = append(t.prefix(t.rowKey, rowsSpace), hash[:16]...)
	var copies uint64
	if err := get(writes, t.rowKey, func(stored []byte) { copies, _ = binary.Uvarint(stored) }); err != nil {
		return err
	}
	if rows.Ops[row].Removes() {
		return t.store(writes, rows, row, max(copies, 1)-1)
	}
	return t.store(writes, rows, row, copies+1)
}

// store sets the number of copies of the row whose key is t.rowKey.
func (t *Table) store(writes *pebble.Batch, rows *change.Batch, row int, copies uint64) error {
	write := func(key, value []byte) error {
		if copies == 0 {
			return writes.Delete(key, nil)
		}
		return writes.Set(key, value, nil)
	}
	for index := range t.indexes {
		if err := write(t.entryOf(index, rows, row, t.rowKey), nil); err != nil {
			return err
		}
	}
	if copies > 0 {
		t.value = appendRow(binary.AppendUvarint(t.value[:0], copies), rows, row)
	}
	return write(t.rowKey, t.value)
}

func (t *Table) entryOf(index int, rows *change.Batch, row int, rowKey []byte) []byte {
	t.entry = append(rows.AppendKey(t.prefix(t.entry, index+1), t.indexes[index], row), rowKey[prefixBytes:]...)
	return t.entry
}

// get calls use if there is a value for the key.
func get(from pebble.Reader, key []byte, use func(value []byte)) error {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	use(value)
	return closer.Close()
}

// each visits the keys that start with a prefix, as they stood when it was called.
func (t *Table) each(prefix []byte, visit func(key, value []byte) error) error {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	keys, err := t.db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: end})
	if err != nil {
		return err
	}
	for keys.First(); keys.Valid() && err == nil; keys.Next() {
		err = visit(keys.Key(), keys.Value())
	}
	return errors.Join(err, keys.Close())
}

// indexOn returns the index on some columns, which it builds at the first call.
func (t *Table) indexOn(places []int) (int, error) {
	index := slices.IndexFunc(t.indexes, func(have []int) bool { return slices.Equal(have, places) })
	if index >= 0 {
		return index, nil
	}
	index, t.indexes = len(t.indexes), append(t.indexes, places)
	one, writes := change.NewBatch(t.schema), t.db.NewBatch()
	defer one.Release()
	err := t.each(t.prefix(nil, rowsSpace), func(key, value []byte) error {
		one.Truncate(0)
		decodeRow(one, value)
		if err := writes.Set(t.entryOf(index, one, 0, key), nil, nil); err != nil || writes.Len() < pieceBytes {
			return err
		}
		full := writes
		writes = t.db.NewBatch()
		return t.db.commit(full)
	})
	return index, errors.Join(err, t.db.commit(writes))
}

// Find yields the whole rows whose given columns have the values that [change.Batch.AppendKey] made.
// Yield owns each batch. It may change the table: a row is read just before it is yielded.
func (t *Table) Find(columns []change.ColumnID, values []byte, yield func(*change.Batch) error) error {
	places := t.schema.Indexes(columns)
	index, err := t.indexOn(places)
	if err != nil {
		return err
	}
	prefix, found := append(t.prefix(nil, index+1), values...), change.NewBatch(t.schema)
	err = t.each(prefix, func(entry, _ []byte) error {
		t.rowKey = append(t.prefix(t.rowKey, rowsSpace), entry[len(prefix):]...)
		err := get(t.db, t.rowKey, func(stored []byte) { t.addIfMatching(found, stored, places, values) })
		if err != nil || found.Size() < pieceBytes {
			return err
		}
		full := found
		found = change.NewBatch(t.schema)
		return yield(full)
	})
	if err != nil || found.Len() == 0 {
		found.Release()
		return err
	}
	return yield(found)
}

func (t *Table) addIfMatching(found *change.Batch, stored []byte, places []int, values []byte) {
	row := found.Len()
	copies := decodeRow(found, stored)
	if t.other = found.AppendKey(t.other[:0], places, row); !bytes.Equal(t.other, values) {
		found.Truncate(row)
		return
	}
	for range copies - 1 {
		found.AppendRow(change.Read, found, row)
	}
}
