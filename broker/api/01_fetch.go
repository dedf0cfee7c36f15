package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakelog/broker/buffer"
	"lakelog/storage/commitlog"
)

const (
	// A reply holds up to maxFetchSize of records. As unsent replies near unsentBudget, new ones
	// shrink towards minFetchSize, so that slow readers neither hold much memory nor stop the others.
	maxFetchSize = 4<<20 - 64<<10
	minFetchSize = 128 << 10
	unsentBudget = 64 << 20

	maxFetchWait = 5 * time.Minute
	// rereadPause spaces the attempts of a Fetch that has found records, but fewer than it wants.
	rereadPause = 10 * time.Millisecond
)

// source is a partition that a Fetch reads.
type source struct {
	partition *commitlog.Partition
	asked     *kmsg.FetchRequestTopicPartition
	result    *kmsg.FetchResponseTopicPartition
	end       int // Where its batches end in Session.records.
}

// fetch keeps no fetch sessions: by answering with session id 0 it has clients send whole requests.
func (s *Session) fetch(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) {
	if req.SessionEpoch > 0 {
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return
	}
	sources, failed := s.fetchSources(req, resp)
	enough := func() bool { return s.readSources(req, sources) || failed || len(sources) == 0 }
	if enough() || req.MaxWaitMillis <= 0 {
		return
	}
	changed := make(chan struct{}, 1)
	for _, source := range sources {
		source.partition.Watch(changed)
		defer source.partition.Unwatch(changed)
	}
	ctx, cancel := context.WithTimeout(s.ctx, min(maxFetchWait, millis(req.MaxWaitMillis)))
	defer cancel()
	for !enough() && ctx.Err() == nil {
		if s.records != nil {
			s.releaseRecords()
			time.Sleep(rereadPause)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// fetchSources lays out the response, and reports whether any partition is in error already.
func (s *Session) fetchSources(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) (sources []source, failed bool) {
	resp.Topics = make([]kmsg.FetchResponseTopic, len(req.Topics))
	for i, asked := range req.Topics {
		topic := s.topicByNameOrID(asked.Topic, asked.TopicID, req.Version >= 13, read)
		results := make([]kmsg.FetchResponseTopicPartition, len(asked.Partitions))
		resp.Topics[i] = kmsg.FetchResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: results}
		for j := range asked.Partitions {
			from := source{asked: &asked.Partitions[j], result: &results[j]}
			var err error
			from.partition, err = topic.leader(from.asked.Partition, from.asked.CurrentLeaderEpoch)
			from.reset(err)
			if err == nil {
				sources = append(sources, from)
			}
			failed = failed || err != nil
		}
	}
	return sources, failed
}

func (from *source) reset(err error) {
	*from.result = kmsg.NewFetchResponseTopicPartition()
	from.result.Partition, from.result.ErrorCode, from.result.HighWatermark = from.asked.Partition, code(err), -1
	from.result.RecordBatches = []byte{} // librdkafka cannot parse null here.
}

// readSources fills in the response with what there is now, and reports whether that is enough to send.
func (s *Session) readSources(req *kmsg.FetchRequest, sources []source) (enough bool) {
	s.reading <- struct{}{}
	defer func() { <-s.reading }()
	room := min(int(req.MaxBytes), maxFetchSize, max(minFetchSize, int(unsentBudget-s.unsent.Load())/2))
	// A reader that is behind gets as much as last time, and growing to that would copy it all again.
	out := buffer.Get(max(minFetchSize, min(s.lastFetched, room)))
	for i := range sources {
		from := &sources[i]
		page, err := from.partition.Read(commitlog.Query{
			Offset: from.asked.FetchOffset, CommittedOnly: req.IsolationLevel == 1,
			MaxBytes: min(int(from.asked.PartitionMaxBytes), room-len(out.Bytes)), AtLeastOne: len(out.Bytes) == 0,
		}, func(batch []byte) { out = out.Append(batch) })
		from.reset(err)
		if from.end = len(out.Bytes); err == nil {
			from.describe(page, req.IsolationLevel == 1)
		}
		enough = enough || err != nil || page.Full
	}
	if s.lastFetched = len(out.Bytes); len(out.Bytes) == 0 {
		out.Release()
		return enough || req.MinBytes <= 0
	}
	s.records = out
	start := 0
	for _, from := range sources {
		if from.result.ErrorCode == 0 {
			from.result.RecordBatches = out.Bytes[start:from.end]
		}
		start = from.end
	}
	return enough || len(out.Bytes) >= int(req.MinBytes)
}

func (from *source) describe(page commitlog.Page, committedOnly bool) {
	result := from.result
	result.HighWatermark, result.LastStableOffset, result.LogStartOffset = page.End, page.Stable, page.Start
	if committedOnly {
		result.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(page.Aborted))
	}
	for i, aborted := range page.Aborted {
		result.AbortedTransactions[i].ProducerID, result.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.First
	}
}

func (s *Session) releaseRecords() {
	s.records.Release()
	s.records = nil
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }
