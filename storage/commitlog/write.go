package commitlog

import "github.com/cockroachdb/pebble/v2"

// maxGathered is the size at which writers wait for the sync under way.
const maxGathered = 2 << 20

// Write gathers the updates that will share a sync. It is valid only inside Update.
type Write struct {
	log     *Log
	batch   *pebble.Batch
	durable chan struct{}
	// Heads and producers change with every batch, so they are encoded once, just before the sync.
	partitions []*Partition
	producers  []*producer
	bounds     []Bounds
	key, value []byte
}

func (l *Log) newWrite() *Write {
	batch := l.db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * maxGathered))
	return &Write{log: l, batch: batch, durable: make(chan struct{})}
}

// Update runs change alone, and returns before its writes are durable. change must be quick.
func (l *Log) Update(change func(*Write)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.open.batch.Len() >= maxGathered {
		l.sealed.Wait()
	}
	change(l.open)
	if !l.open.empty() {
		l.durable = l.open.durable
		l.gathered.Signal()
	}
}

// Barrier returns a channel that is closed once every update so far is durable and readable.
func (l *Log) Barrier() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.durable
}

func (l *Log) commitLoop() {
	defer close(l.stopped)
	for w := l.seal(l.newWrite()); w != nil; w = l.seal(w) {
		l.commit(w.batch)
		for i, p := range w.partitions {
			p.publish(w.bounds[i])
		}
		close(w.durable)
		w.reset()
	}
}

// commit does not return from a failed disk, which Pebble reports by a panic in some places.
func (l *Log) commit(batch *pebble.Batch) {
	defer func() {
		if failure := recover(); failure != nil {
			fail(l.dir, failure)
		}
	}()
	must(l.db.Apply(batch, pebble.Sync))
}

// seal waits for updates and takes them, leaving next to gather more. It returns nil on closing.
func (l *Log) seal(next *Write) *Write {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.open
	for w.empty() {
		if l.closing {
			return nil
		}
		l.gathered.Wait()
	}
	for _, p := range w.partitions {
		p.touched = false
		w.bounds = append(w.bounds, p.headBounds())
		if !p.deleted.Load() {
			w.value = p.head.append(w.value[:0])
			w.set(p, headKind, w.value)
		}
	}
	for _, producer := range w.producers {
		producer.touched = false
		if p := producer.partition; !p.deleted.Load() {
			w.value = producer.append(w.value[:0])
			w.set(p, producerKind, w.value, producer.ID)
		}
	}
	l.open = next
	l.sealed.Broadcast()
	return w
}

func (w *Write) empty() bool { return w.batch.Empty() && len(w.partitions) == 0 }

func (w *Write) reset() {
	w.batch.Reset()
	w.durable = make(chan struct{})
	w.partitions, w.producers, w.bounds = w.partitions[:0], w.producers[:0], w.bounds[:0]
}

// touch notes that the partition's head has changed.
func (w *Write) touch(p *Partition) {
	if !p.touched {
		p.touched = true
		w.partitions = append(w.partitions, p)
	}
}

func (w *Write) set(p *Partition, kind byte, value []byte, numbers ...int64) {
	w.key = p.appendKey(w.key[:0], kind, numbers...)
	must(w.batch.Set(w.key, value, nil))
}

func (w *Write) delete(p *Partition, kind byte, numbers ...int64) {
	w.key = p.appendKey(w.key[:0], kind, numbers...)
	must(w.batch.Delete(w.key, nil))
}

func (w *Write) deleteSpan(keys span) { must(w.batch.DeleteRange(keys.from, keys.to, nil)) }

// must is for calls that fail only when misused.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
