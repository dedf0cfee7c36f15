package consume

import (
	"cmp"
	"context"

	"lakelog/protocol/change"
	"lakelog/protocol/control"
	"lakelog/protocol/moment"
	"lakelog/storage/logclient"
)

// fromOldest returns a stream of all that the log holds whole, and whether that is all it ever held.
func fromOldest(ctx context.Context, client, data *logclient.Client) (s *stream, complete bool, err error) {
	oldest, err := oldestEntries(ctx, client)
	if err != nil {
		return nil, false, err
	}
	s = &stream{entries: oldest, data: data, tables: control.Tables{}, end: forever}
	if oldest.cursor.Offset == 0 {
		return s, true, nil
	}
	// The head is where the log goes on if it holds no mark at all.
	if _, s.head, err = client.ReadCheckpoint(ctx); err != nil {
		return nil, false, err
	}
	err = oldest.scan(ctx, func(entry located) bool {
		if complete = entry.Sequence == 0; complete {
			s.head = entry.Head
		} else if entry.Mark != nil {
			s.entries, s.head = newEntries(client, entry.next), entry.Past(entry.Mark)
		}
		return !complete && entry.Mark == nil
	})
	return s, complete, err
}

// cut is where a moment falls in the log: at the last transaction boundary not after it.
type cut struct {
	// Position is empty if the moment comes before the log.
	control.Mark
	// The entries up to the offset from lie before the cut, and those after the offset to lie after
	// it. Between the two, an event's origin decides.
	from, to int64
	// reached is set unless the log ends before the moment.
	reached bool
}

// findCut reads the marks that follow the entries. A moment that is not set cuts at the last boundary.
func findCut(ctx context.Context, e *entries, at *moment.Moment) (c cut, failure error) {
	c.from, c.to = e.cursor.Offset, e.cursor.Offset
	var began int64
	err := e.scan(ctx, func(entry located) bool {
		mark := entry.Mark
		if mark == nil {
			_, _, cause := entry.Event()
			began = cmp.Or(began, cause.Origin.Transaction.Time)
			return true
		}
		// Before its first transaction, the log stands at the time when it began.
		if mark.Time = cmp.Or(mark.Time, began); mark.Time == 0 && !at.Time.IsZero() {
			return true
		}
		if !at.IsSet() || at.NotBefore(mark.Position, mark.Time) {
			c.Mark, c.to = control.Mark{Position: mark.Position, Time: mark.Time}, entry.next
			if c.reached = !at.IsSet() || at.NotAfter(mark.Position, mark.Time); !mark.Partial {
				c.from = entry.next
			}
			return true
		}
		var ended []change.Transaction
		ended, failure = mark.Transactions()
		for i := 0; i < len(ended) && at.Includes(&ended[i]); i++ {
			c.Mark = control.Mark{Position: change.Position{File: ended[i].File, Offset: ended[i].End}, Time: ended[i].Time}
		}
		c.to, c.reached = entry.next, true
		return false
	})
	if err != nil {
		return c, err
	}
	return c, failure
}

// holds reports whether an entry's event lies before the cut.
func (c *cut) holds(entry located, origin *change.Origin) bool {
	return entry.next <= c.from || entry.next <= c.to && c.holdsOrigin(origin)
}

func (c *cut) holdsOrigin(origin *change.Origin) bool {
	// What starts right at the cut is either a load, which no server wrote, or the next transaction.
	order := origin.Position().Compare(c.Position)
	return origin.Transaction.File != "" && (order < 0 || order == 0 && origin.Transaction.ServerID == 0)
}

// rowsBefore returns how many of a batch's rows lie before the cut. One without origins lies before it.
func (c *cut) rowsBefore(batch *change.Batch) int {
	for i := range batch.Origins {
		if !c.holdsOrigin(&batch.Origins[i]) {
			return batch.Origins[i].FirstRow
		}
	}
	return batch.Len()
}

// trim drops the rows of a batch that lie after the cut, and reports whether any are left.
func (c *cut) trim(batch *change.Batch) bool {
	n := c.rowsBefore(batch)
	batch.Truncate(n)
	return n > 0
}
