package view

import (
	"crypto/subtle"
	"fmt"
	"strings"

	"lakelog/compactor/view/scalar"
	"lakelog/protocol/change"
)

const (
	batchBytes = 1 << 20
	// mostExamples bounds the repeated keys that are remembered for a message.
	mostExamples = 16
	notUnique    = "its key is not unique"
)

// result turns joined rows into changes of the view's table, in which no key is ever there twice.
type result struct {
	*Engine
	schema *change.Table
	yield  func(*change.Batch) error
	// withheld is set once a fill has left out a row.
	filling, withheld bool
	rows              *change.Batch
	// examples prints some of the stored keys that more than one row has.
	examples map[string]string

	cells                    []scalar.Cell
	key, encoded, sum, value []byte
}

func (r *result) add(n int64) error {
	for i, output := range r.plan.outputs {
		r.cells[i] = output.Cell(&r.row)
	}
	for _, place := range r.plan.Key {
		if r.cells[place].Null && r.row.Fault == "" {
			r.row.Fault = fmt.Sprintf("its key has %s, which is null in some row", r.schema.Columns[place].Name)
		}
	}
	if !r.sound(n) {
		return nil
	} else if r.plan.keyMayRepeat {
		return r.addKeyed(n)
	}
	op := change.Insert
	if n < 0 {
		op, n = change.Delete, -n
	}
	for range n {
		if err := r.emit(op); err != nil {
			return err
		}
	}
	return nil
}

// addKeyed keeps the XOR of the rows under each key, which is the row itself once only one is left.
func (r *result) addKeyed(n int64) error {
	r.encoded = r.encoded[:0]
	for _, place := range r.plan.Key {
		r.encoded = appendCell(r.encoded, r.cells[place])
	}
	r.key, r.sum = appendPart(append(r.key[:0], 0, resultSide), r.encoded), r.sum[:0]
	var before int64
	err := r.space.Get(r.key, func(value []byte) {
		stored := decodeEntry(value)
		before, r.sum = stored.copies, append(r.sum, stored.cells...)
	})
	if err != nil {
		return err
	}
	if n%2 != 0 {
		r.encoded = appendCells(r.encoded[:0], r.cells)
		r.sum = append(r.sum, make([]byte, max(len(r.encoded)-len(r.sum), 0))...)
		subtle.XORBytes(r.sum, r.sum, r.encoded)
	}
	after := before + n
	r.noteRepeats(before > 1, after > 1)
	switch err := r.store(r.key, entry{copies: after, cells: r.sum}, &r.value); {
	case err != nil:
		return err
	case before == 0:
		return r.emit(change.Insert)
	case after == 0 && before == 1:
		return r.emit(change.Delete)
	case after == 1:
		decodeCells(r.sum, r.cells)
		return r.emit(change.After)
	case after == 0:
		// Equal rows have left together, and the table may still have another that was there first.
		if err := r.emit(change.After); err != nil {
			return err
		}
		return r.emit(change.Delete)
	}
	return nil
}

func (r *result) noteRepeats(was, is bool) {
	if was && !is {
		r.countFault(notUnique, -1)
		delete(r.examples, string(r.key))
	} else if is && !was {
		if r.countFault(notUnique, 1); len(r.examples) < mostExamples {
			r.examples[string(r.key)] = r.printKey()
		}
	}
}

func (r *result) printKey() string {
	row := change.NewBatch(r.schema)
	defer row.Release()
	appendToBatch(row, change.Read, r.cells)
	var parts []string
	for _, place := range r.plan.Key {
		column := r.schema.Columns[place]
		parts = append(parts, fmt.Sprintf("%s=%.64s", column.Name, row.Columns[place].AppendText(nil, 0, column.Type)))
	}
	return strings.Join(parts, ", ")
}

func (r *result) emit(op change.Op) error {
	if r.yield == nil {
		return nil
	} else if r.filling && len(r.faults) > 0 {
		r.withheld = true
		return nil
	} else if r.filling {
		op = change.Read
	}
	if r.rows == nil {
		r.rows = change.NewBatch(r.schema)
	}
	if appendToBatch(r.rows, op, r.cells); r.rows.Size() < batchBytes {
		return nil
	}
	return r.flush()
}

func (r *result) flush() error {
	rows := r.rows
	if r.rows = nil; rows == nil {
		return nil
	}
	return r.yield(rows)
}
