package stream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"lakelog/capture/binlog"
	"lakelog/capture/charset"
	"lakelog/capture/rows"
	"lakelog/capture/server"
	"lakelog/protocol/change"
)

const (
	// linger is how long changes gather before a mark.
	linger = 10 * time.Millisecond
	// tick is how often waiting tables are looked at.
	tick = 50 * time.Millisecond
	// finishWithin is how long a stop waits for the end of the transaction that is being read.
	finishWithin = 2 * time.Second
)

// errFinished unwinds the loop when it has nothing more to do.
var errFinished = errors.New("finished")

// session is the loop over one connection to the binlog.
type session struct {
	*stream
	// ctx ends with the session, and with it every connection and goroutine.
	ctx     context.Context
	workers sync.WaitGroup

	info      *server.Info
	filter    server.Filter
	rowServer rows.Server
	// control answers short questions, and readers does the long ones.
	control, readers *server.Pool
	assembler        *binlog.Assembler
	// end is where the binlog ended when the session began.
	end             change.Position
	began, reported time.Time
	anchored        bool
	listed          bool
	stopping        bool
	// arrived holds the events that are still to be taken, and holder is a table whose scan they wait for.
	arrived arrival
	holder  *table

	// origin and statement say what is being handled.
	origin    change.Origin
	statement string

	scheduler
	history     history
	constraints constraints
}

// follow runs sessions until one ends for another reason than a position that resync has given up.
func (s *stream) follow(stop context.Context) error {
	for {
		err := s.runSession(stop)
		if !errors.Is(err, errLost) {
			return err
		}
		if again, failure := s.mayStartOver(); !again {
			return errors.Join(err, failure)
		}
	}
}

func (st *stream) runSession(stop context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	s := &session{stream: st, ctx: ctx, scheduler: newScheduler(), began: time.Now()}
	s.lingered, s.lingering = time.NewTimer(linger), true
	s.control, s.readers = server.NewPool(ctx, s.Address, 1), server.NewPool(ctx, s.Address, s.LoadConnections)
	defer s.close(cancel)
	defer context.AfterFunc(stop, func() { time.AfterFunc(2*finishWithin, cancel) })()

	dump, err := s.open()
	if err == nil {
		s.outage.End()
		err = s.loop(stop, s.readAhead(dump))
	}
	switch {
	case errors.Is(err, errFinished):
		return s.outcome()
	case errors.Is(err, binlog.ErrReplaced):
		err = s.lost("the server has another binlog under that name")
	case server.Code(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		err = s.lost("the server says: %v", err)
	case !errors.Is(err, server.ErrUnreachable):
		return err
	}
	// The next session starts from what the sink has been given.
	if s.assembler != nil && s.assembler.Accepted() {
		if failure := s.mark(); failure != nil {
			return failure
		}
	}
	return err
}

func (s *session) open() (*binlog.Dump, error) {
	var from change.Position
	err := s.control.Use(func(conn *server.Conn) (err error) {
		if s.info, err = conn.Info(); err != nil {
			return err
		}
		s.filter = s.Filter.For(s.info)
		s.rowServer = rows.Server{Charsets: &charset.Decoders{Query: s.control.Query}, Version: s.info.Version, ZeroDates: &s.Stats.ZeroDates}
		return nil
	})
	if err == nil && s.StartAt != nil && s.StartAt.IsSet() && s.place.LastID == 0 && s.place.Binlog.Position == (change.Position{}) {
		err = s.takeOver()
	}
	if err == nil {
		err = s.control.Use(func(conn *server.Conn) (err error) {
			from, err = s.locate(conn)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	openAt := func(from change.Position) (*binlog.Dump, error) { return binlog.Open(s.ctx, s.Address, from) }
	if s.assembler, err = binlog.NewAssembler(s, s.place.Binlog, s.info.Flavor(), s.SpoolDir, openAt); err != nil {
		return nil, err
	}
	if s.place.Listed != s.filterText() {
		s.place.Listed = ""
	}
	s.applyFilter()
	return openAt(from)
}

func (s *session) filterText() string { return fmt.Sprintf("%q", s.filter) }

func (s *session) close(cancel func()) {
	s.control.CloseIdle()
	s.readers.CloseIdle()
	cancel()
	s.workers.Wait()
	if s.assembler != nil {
		s.assembler.Close()
	}
	s.Stats.RowsToLoad.Store(s.Stats.LoadedRows.Load())
	s.Stats.TablesToLoad.Store(0)
	for _, t := range s.tables {
		if t.scan != nil {
			t.scan.deferred.Close()
		}
		t.codec, t.last, t.chunks, t.scan, t.jobs, t.queued = nil, nil, nil, nil, 0, false
	}
}

type arrival struct {
	events []binlog.Event
	err    error
}

// readAhead reads the socket and checks checksums while the loop works.
func (s *session) readAhead(dump *binlog.Dump) <-chan arrival {
	arrivals := make(chan arrival, 8)
	s.workers.Go(func() {
		defer dump.Close()
		var next arrival
		for next.err == nil {
			next.events, next.err = dump.Read(make([]binlog.Event, 0, len(next.events)+8))
			select {
			case arrivals <- next:
			case <-s.ctx.Done():
				return
			}
		}
	})
	return arrivals
}

func (s *session) loop(stop context.Context, arrivals <-chan arrival) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	stopped, giveUp := stop.Done(), (<-chan time.Time)(nil)
	var err error
	for err == nil {
		if !s.assembler.InTransaction() {
			if err = s.settle(); err != nil {
				break
			}
		}
		more := arrivals
		if s.holder != nil {
			more = nil
		} else if len(s.arrived.events) > 0 || s.arrived.err != nil {
			err = s.take()
			continue
		}
		select {
		case s.arrived = <-more:
		case call := <-s.calls:
			s.waitingCalls = append(s.waitingCalls, call)
		case <-s.lingered.C:
			s.markDue = true
		case now := <-ticker.C:
			s.scheduleDue = true
			s.reportIfDue(now)
		case <-stopped:
			s.stopping, stopped, giveUp = true, nil, time.After(finishWithin)
		case <-giveUp:
			return context.Canceled
		}
	}
	return err
}

func (s *session) take() error {
	for ; len(s.arrived.events) > 0; s.arrived.events = s.arrived.events[1:] {
		if s.holder != nil {
			return nil
		}
		if s.arrived.events[0].IsHeartbeat() {
			s.Link.CaughtUp(time.Now())
		}
		s.unflushed += len(s.arrived.events[0].Data)
		if err := s.assembler.Add(&s.arrived.events[0]); err != nil {
			return err
		}
	}
	return s.arrived.err
}

// Boundary implements [binlog.Handler].
func (s *session) Boundary(txn *change.Transaction) error {
	if txn != nil {
		s.history.addTransaction(change.Position{File: txn.File, Offset: txn.Start})
		if s.place.Time = txn.Time; s.transactionShows {
			s.ended = append(s.ended, *txn)
		}
	}
	s.transactionShows, s.origin, s.statement = false, change.Origin{}, ""
	if s.noteWork(); s.assembler.InTransaction() {
		return nil
	}
	return s.settle()
}

// settle does what may only happen between two transactions.
func (s *session) settle() error {
	if err := s.anchor(); err != nil {
		return err
	}
	if err := s.runCalls(); err != nil {
		return err
	}
	if s.scheduleDue && s.anchored {
		if err := s.schedule(); err != nil {
			return err
		}
	}
	if s.stopping || s.Once && s.listed && s.unfinished == 0 && !s.scheduleDue && s.assembler.At().Compare(s.end) >= 0 {
		return s.finish()
	}
	if s.assembler.Accepted() && (s.markDue || max(s.unflushed, s.rowBytes) >= markBytes) {
		return s.mark()
	}
	return nil
}

// finish stores everything and ends the loop, unless that brings up more to do.
func (s *session) finish() error {
	if err := s.store(); err != nil {
		return err
	}
	// A sink that keeps asking for the same table would never let a single run end.
	const mostRounds = 3
	if s.finishes++; !s.stopping && s.finishes < mostRounds {
		if err := s.fetchRequests(); err != nil {
			return err
		}
	}
	if !s.stopping && s.scheduleDue {
		return nil
	}
	return errFinished
}

// outcome is the result of a run that has ended as it should.
func (s *session) outcome() error {
	var stale []string
	for _, t := range s.sortedTables() {
		if t.Phase == failed && s.filter.Matches(t.Name) {
			stale = append(stale, fmt.Sprintf("%s: %s", t.Name, t.Failure))
		}
	}
	if s.stopping || len(stale) == 0 {
		return nil
	}
	return fmt.Errorf("tables are left stale:\n  %s", strings.Join(stale, "\n  "))
}
