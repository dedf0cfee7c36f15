package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakelog/compactor/sink"
	"lakelog/protocol/change"
	"lakelog/storage/lake"
	"lakelog/storage/objects"
)

// sinkFlags are the flags of the commands that write a lake.
type sinkFlags struct {
	lakeFlags
	interval time.Duration
	memory   memoryLimit
	// journal is the store of one shard's journal, if the lake has so many shards.
	journal objects.Store
	shards  int
}

// add adds the lake's flags, --erase-after, --commit-interval and --memory.
func (f *sinkFlags) add(cmd *cobra.Command) {
	f.lakeFlags.add(cmd)
	f.addUpkeep(cmd)
	cmd.Flags().DurationVar(&f.interval, "commit-interval", 5*time.Second, "`time` between commits to the lake while tables change")
	f.memory.add(cmd)
}

func (f *sinkFlags) reached() reached {
	return reachedFile(f.dataDir, strings.TrimRight(f.location, "/"))
}

// storeToWrite passes over an outage of a lake that has been reached before, for the sink to wait out.
func (f *sinkFlags) storeToWrite(ctx context.Context) (objects.Store, error) {
	store, err := f.store(ctx)
	if errors.Is(err, objects.ErrUnavailable) && f.reached().before() {
		err = nil
	}
	return store, err
}

// fill gives a source a sink on the lake, and a new one after each fault of the lake that may pass.
// With once, it is an error if a table is then stale.
func (f *sinkFlags) fill(ctx context.Context, once bool, admit change.Admission, source sink.Source) error {
	if f.interval < time.Millisecond {
		return fmt.Errorf("--commit-interval is %s, but must be at least 1ms", f.interval)
	}
	if err := f.memory.enforce(); err != nil {
		return err
	}
	paceCollector(50, 48<<20)
	names, err := aliases()
	if err != nil {
		return err
	}
	definitions, err := views(f.shards)
	if err != nil {
		return err
	}
	if err := f.checkLayout(); err != nil {
		return err
	}
	store, err := f.storeToWrite(ctx)
	if err != nil {
		return err
	}
	monitor.WatchLake(f.watched(store, true))
	writer := monitor.WatchWriter(cmp.Or(f.journal, store))
	defer writer.Close()
	return sink.Run(ctx, sink.Options{
		Link:   writer.Link(),
		Store:  cmp.Or(f.journal, store),
		Format: f.format,
		NewWriter: func(ctx context.Context, held func(context.Context) error) (lake.Writer, error) {
			return tableFormats[f.format].writer(ctx, &f.lakeFlags, store, held)
		},
		Admit:      admit,
		Patient:    !once && f.reached().before(),
		DataDir:    f.dataDir,
		Interval:   f.interval,
		EraseAfter: f.eraseAfter,
		Views:      definitions,
		Aliases:    names,
		Memory:     int(f.memory.byteSize/32) / max(f.shards, 1),
	}, func(ctx context.Context, to *sink.Sink) error {
		f.reached().note()
		if err := writer.While(ctx, to.State, func() error { return source(ctx, to) }); err != nil || !once || ctx.Err() != nil {
			return err
		}
		return to.Stale()
	})
}
