package commitlog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"
)

const memTableSize = 8 << 20

// pebbleOptions tunes Pebble for large values that are written once and read in order. Batches go to
// blob files at their first flush, so compactions move keys and seldom the records themselves.
func pebbleOptions(fs vfs.FS, dir string) *pebble.Options {
	options := &pebble.Options{
		FS:                          orderedFS{fs},
		Logger:                      &pebbleLogger{dir: dir, errors: rate.Sometimes{Interval: 10 * time.Second}},
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: 3,
		// Pebble charges the memtables to the cache, so about 8 MiB are left for blocks.
		CacheSize:             2*memTableSize + 8<<20,
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 200,
		LBaseMaxBytes:         1 << 30,
		FlushSplitBytes:       1 << 30,
		MaxManifestFileSize:   4 << 20,
	}
	options.TargetFileSizes[0] = 64 << 20
	options.Levels[0].BlockSize = 32 << 10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	options.Experimental.ReadSamplingMultiplier = -1
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: 512, MaxBlobReferenceDepth: 256, TargetGarbageRatio: 0.2}
	}
	// State is overwritten all the time. In tables of its own it drags no batches into compactions.
	options.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		if len(start) > 0 && start[0] >= batchKind {
			return pebble.SpanPolicy{}, nil, nil
		}
		return pebble.SpanPolicy{ValueStoragePolicy: pebble.ValueStorageLowReadLatency}, []byte{batchKind}, nil
	}
	return options
}

type pebbleLogger struct {
	dir    string
	errors rate.Sometimes
}

func (*pebbleLogger) Infof(format string, args ...any) {
	slog.Debug("log store", "event", fmt.Sprintf(format, args...))
}

// Errorf reports a failed flush or compaction, which Pebble retries without a pause.
func (l *pebbleLogger) Errorf(format string, args ...any) {
	l.errors.Do(func() { slog.Error("log store", "dir", l.dir, "error", fmt.Sprintf(format, args...)) })
}

func (l *pebbleLogger) Fatalf(format string, args ...any) { fail(l.dir, fmt.Sprintf(format, args...)) }

const remedy = "if its disk is full, free space and start again; if a file is damaged, restore the folder from a backup"

// fail ends the process after a failed commit or a damaged file, as Pebble cannot go on from either.
func fail(dir string, cause any) {
	slog.Error("the log cannot go on: "+remedy, "dir", dir, "error", cause)
	os.Exit(2)
}

// orderedFS makes a folder's entries durable before a marker file names one of them. Pebble does not,
// so after a power cut its marker could name a manifest that is not there.
type orderedFS struct{ vfs.FS }

func (fs orderedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(fs.PathBase(name), "marker.") {
		dir, err := fs.OpenDir(fs.PathDir(name))
		if err != nil {
			return nil, err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return nil, err
		}
	}
	return fs.FS.Create(name, category)
}

// PrivateFS is the machine's file system, with new folders and files closed to other users.
var PrivateFS vfs.FS = privateFS{vfs.Default}

type privateFS struct{ vfs.FS }

func (fs privateFS) MkdirAll(dir string, _ os.FileMode) error { return fs.FS.MkdirAll(dir, 0o700) }

func (fs privateFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(name, 0o600); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
