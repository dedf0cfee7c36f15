package view

import (
	"encoding/binary"

	"lakelog/compactor/view/scalar"
)

// The keys of an engine's space are:
//
//	step, leftSide,  join key, row  -> copies, matches, row    what the steps before it make
//	step, rightSide, join key, row  -> copies, 0, row          the rows of its table
//	0,    resultSide, view's key    -> copies, 0, the XOR of the rows    only if that key may repeat
const (
	leftSide = iota
	rightSide
	resultSide
)

// entry is a stored row.
type entry struct {
	// matches counts, for a left row of an outer join, the right rows that it joins with.
	copies, matches int64
	cells           []byte
}

func decodeEntry(data []byte) (e entry) {
	var n, m int
	e.copies, n = binary.Varint(data)
	e.matches, m = binary.Varint(data[n:])
	e.cells = data[n+m:]
	return e
}

// store writes an entry, using a buffer, or removes one that has no copies left.
func (e *Engine) store(key []byte, stored entry, buffer *[]byte) error {
	if stored.copies == 0 {
		return e.space.Delete(key)
	}
	*buffer = append(binary.AppendVarint(binary.AppendVarint((*buffer)[:0], stored.copies), stored.matches), stored.cells...)
	return e.space.Set(key, *buffer)
}

// join runs one step. It reads and sets the engine's row up to its own table.
type join struct {
	*Engine
	*step
	at int
	// leftUnique is set where no two left rows are the same.
	leftUnique bool
	recent     recentRows

	joinKey, key, cells, value []byte
}

// findKey computes the row's join key, and reports whether it can equal another.
func (j *join) findKey(parts []scalar.Key, n int64) (ok bool) {
	j.joinKey = j.joinKey[:0]
	for _, part := range parts {
		if j.joinKey, ok = part(j.joinKey, &j.row); !j.sound(n) || !ok {
			return false
		}
	}
	return true
}

func (j *join) prefix(side byte) []byte {
	j.key = appendPart(append(j.key[:0], byte(j.at), side), j.joinKey)
	return j.key
}

// count changes the copies of a row that one side holds under the join key.
func (j *join) count(side byte, unique bool, change entry, tables ...[]scalar.Cell) error {
	j.cells = appendCells(j.cells[:0], tables...)
	j.key, change.cells = appendPart(j.prefix(side), j.cells), j.cells
	if unique {
		change.copies = max(change.copies, 0)
	} else if err := j.space.Get(j.key, func(stored []byte) { change.copies += decodeEntry(stored).copies }); err != nil {
		return err
	}
	return j.store(j.key, change, &j.value)
}

// changeLeft adds n copies of the row that the steps before have made.
func (j *join) changeLeft(n int64) error {
	var matches int64
	if j.findKey(j.leftKey, n) {
		err := j.recent.each(j.space, j.prefix(rightSide), func(stored []byte) error {
			right := decodeEntry(stored)
			if decodeCells(right.cells, j.row.Tables[j.at]); !j.passes(j.match, n*right.copies) {
				return nil
			}
			matches += right.copies
			return j.pass(n * right.copies)
		})
		if err == nil {
			err = j.count(leftSide, j.leftUnique, entry{copies: n, matches: matches}, j.row.Tables[:j.at]...)
		}
		if err != nil {
			return err
		}
	}
	if j.outer && matches == 0 {
		return j.passUnmatched(n)
	}
	return nil
}

// changeRight adds n copies of a row of the step's own table.
func (j *join) changeRight(n int64) error {
	if !j.findKey(j.rightKey, n) {
		return nil
	}
	own := j.row.Tables[j.at]
	delete(j.recent.rows, string(j.prefix(rightSide)))
	// While an engine is filled, the left side comes later.
	if err := j.count(rightSide, j.unique, entry{copies: n}, own); err != nil || j.result.filling {
		return err
	}
	return j.space.Each(j.prefix(leftSide), func(key, stored []byte) error {
		left := decodeEntry(stored)
		decodeCells(left.cells, j.row.Tables[:j.at]...)
		if decodeCells(j.cells, own); !j.passes(j.match, n*left.copies) {
			return nil
		}
		// A row leaves before the one that takes its place comes, as they may have one key.
		if j.outer && left.matches == 0 {
			if err := j.passUnmatched(-left.copies); err != nil {
				return err
			}
			decodeCells(j.cells, own)
		}
		if err := j.pass(n * left.copies); err != nil || !j.outer {
			return err
		}
		left.matches += n
		if err := j.store(key, left, &j.value); err != nil || left.matches > 0 {
			return err
		}
		return j.passUnmatched(left.copies)
	})
}

func (j *join) passUnmatched(n int64) error {
	for i := range j.row.Tables[j.at] {
		j.row.Tables[j.at][i] = scalar.Cell{Null: true}
	}
	return j.pass(n)
}

// pass hands n copies of the joined row to the next step.
func (j *join) pass(n int64) error {
	switch {
	case !j.passes(j.keep, n):
		return nil
	case j.at+1 < len(j.joins):
		return j.joins[j.at+1].changeLeft(n)
	}
	return j.result.add(n)
}
