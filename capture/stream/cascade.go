package stream

import (
	"bytes"
	"fmt"
	"slices"

	"lakelog/protocol/change"
)

// cascadePlan is what follows along one foreign key when parent rows are deleted, or change their key.
type cascadePlan struct {
	// keys is the child's columns. It is nil if no event is to be sent.
	keys  *change.Table
	links []change.Link
	// reached lists the tables that the event changes, and indirect those that it changes through links.
	reached, indirect []*table
	epochs            []int
	// unfollowable lists the tables that change in a way that the event cannot express.
	unfollowable []*table
}

// step is how the rows of a foreign key's child change.
type step struct {
	edge    *edge
	removes bool
	exact   bool
}

func (e *edge) action(parentRemoved bool) change.Action {
	if parentRemoved {
		return e.OnDelete
	}
	return e.OnUpdate
}

func (s *session) plan(first *edge, parentRemoved bool) *cascadePlan {
	slot := &first.plans[0]
	if parentRemoved {
		slot = &first.plans[1]
	}
	if *slot != nil {
		return *slot
	}
	p := new(cascadePlan)
	*slot = p
	link, exact := s.link(first)
	steps := []step{{first, parentRemoved && first.OnDelete == change.Follow, exact}}
	for i := 0; i < len(steps); i++ {
		for _, next := range s.follows(p, steps[i], i > 0) {
			if !slices.Contains(steps[1:], next) {
				steps = append(steps, next)
			}
		}
	}
	if exact && first.child.flows() {
		p.keys = first.child.Definition.Stream(first.child.ID, first.child.Name).Project(link.ChildColumns)
	}
	return p
}

// follows adds a step to a plan, and returns the steps that it sets off.
func (s *session) follows(p *cascadePlan, current step, indirect bool) (steps []step) {
	t := current.edge.child
	exact := current.exact && (current.removes || !slices.ContainsFunc(current.edge.Columns, t.Definition.Computes))
	// A scan is joined by the cascades that it missed only after it has ended, too late for other tables'.
	exact = exact && (t.scan == nil || !indirect || current.edge.Parent == t.Name)
	// A row could move to a key that the chunks have passed.
	inKey := func(id change.ColumnID) bool { return slices.Contains(t.Definition.Key(), id) }
	exact = exact && (current.removes || t.Phase != loading || t.scan != nil || !slices.ContainsFunc(t.Definition.IDs(current.edge.Columns), inKey))
	// One statement's rows and its cascades into the same table alternate, and only a key can tell which is which.
	exact = exact && (current.edge.Parent != t.Name || len(t.Definition.Key()) > 0)
	switch {
	case !t.flows():
	case !exact:
		p.unfollowable = append(p.unfollowable, t)
	default:
		p.reached, p.epochs = append(p.reached, t), append(p.epochs, t.epoch)
		if link, _ := s.link(current.edge); indirect {
			p.indirect = append(p.indirect, t)
			if !slices.ContainsFunc(p.links, func(known change.Link) bool { return sameLink(known, link) }) {
				p.links = append(p.links, link)
			}
		}
	}
	for _, e := range s.childrenOf(t.Name) {
		if e.action(current.removes) == change.NoAction || !current.removes && !slices.ContainsFunc(e.ParentColumns, current.edge.uses) {
			continue
		}
		// Only a table that is whole knows which of its rows changed.
		isWhole := t.Phase == live || t.scan != nil && e.child == t
		_, matches := s.link(e)
		steps = append(steps, step{e, current.removes && e.OnDelete == change.Follow, exact && isWhole && matches})
	}
	return steps
}

func sameLink(a, b change.Link) bool {
	return a.Parent == b.Parent && a.Child == b.Child && slices.Equal(a.ChildColumns, b.ChildColumns) && slices.Equal(a.ParentColumns, b.ParentColumns)
}

// cascade follows the last rows event of a parent into its children. The group is nil if the parent's rows
// cannot be read.
func (s *session) cascade(group *item, edges []*edge, op change.Op) {
	var batch *change.Batch
	first := 0
	if group != nil {
		if batch = s.decodeNow(group); group.err == nil {
			first = batch.Origins[len(batch.Origins)-1].FirstRow
		} else {
			batch = nil
			s.misread(group.table, group.err)
		}
	}
	parent, removed, updated := edges[0].Parent, op == change.Delete, false
	// A parent that was misread is loaded again, which can add keys of its own to the graph.
	for i := range s.childrenOf(parent) {
		e := s.childrenOf(parent)[i]
		if e.action(removed) == change.NoAction {
			continue
		}
		var places, acting []int
		if batch != nil {
			places = batch.Table.Indexes(s.tables[parent].Definition.IDs(e.ParentColumns))
			if acting = actingRows(batch, first, places); len(acting) == 0 {
				continue
			}
		}
		// Reloading one table changes the graph, and may leave others out of reach.
		p := s.plan(e, removed)
		for ; len(p.unfollowable) > 0; p = s.plan(s.childrenOf(parent)[i], removed) {
			for _, t := range p.unfollowable {
				if t.Phase == loading {
					t.spoiled++
				}
				s.reload(t, fmt.Sprintf("a foreign key cascaded into it from %s, and the rows that it changed cannot be derived", parent))
			}
		}
		if p.keys != nil {
			addKeys(s.cascadeItem(p, e.child), batch, acting, places, e.action(removed), s.origin)
			updated = updated || !removed
		}
	}
	if updated {
		s.inheritAlphabets(s.tables[parent])
	}
}

// actingRows returns the deleted rows, and the first rows of updates that changed the given columns.
func actingRows(batch *change.Batch, first int, places []int) (acting []int) {
	differs := func(row int) func(int) bool {
		return func(place int) bool {
			v := &batch.Columns[place]
			if v.InWords {
				return v.Nulls[row] != v.Nulls[row+1] || v.Words[row] != v.Words[row+1]
			}
			return v.Nulls[row] != v.Nulls[row+1] || !bytes.Equal(v.Bytes(row), v.Bytes(row+1))
		}
	}
	for row := first; row < batch.Len(); row++ {
		if op := batch.Ops[row]; op == change.Delete || op == change.Before && (len(places) == 0 || slices.ContainsFunc(places, differs(row))) {
			acting = append(acting, row)
		}
	}
	return acting
}

// cascadeItem returns the pending cascade that the next keys can join, or else a new one.
func (s *session) cascadeItem(p *cascadePlan, child *table) *change.Cascade {
	open := child.last
	if open == nil || open.plan != p || slices.ContainsFunc(p.reached, func(t *table) bool { return t.last != open }) {
		open = &item{event: &change.Cascade{Keys: change.NewBatch(p.keys), Links: p.links}, table: child, epoch: child.epoch, plan: p}
		s.pending = append(s.pending, open)
		for _, t := range p.reached {
			if t.last = open; t.Progress != nil && !t.Progress.Cascaded {
				t.Progress.Cascaded = true
				s.save(t)
			}
		}
	}
	for _, t := range p.indirect {
		if t.chunks != nil {
			// Which rows it changes is known only to the sink, so no chunk that is under way can be trusted.
			t.chunks.forget(inside(&s.origin.Transaction))
		}
	}
	s.transactionShows = true
	return open.event.(*change.Cascade)
}

func addKeys(cascade *change.Cascade, parent *change.Batch, acting, places []int, action change.Action, origin change.Origin) {
	keys := cascade.Keys
	origin.FirstRow = keys.Len()
	keys.Origins = append(keys.Origins, origin)
	add := func(op change.Op, row int) {
		keys.Ops = append(keys.Ops, op)
		for i, place := range places {
			if op == change.After && action == change.SetNull {
				keys.Columns[i].AppendNull()
			} else {
				keys.Columns[i].AppendFrom(&parent.Columns[place], row)
			}
		}
	}
	for _, row := range acting {
		switch {
		case slices.ContainsFunc(places, func(place int) bool { return parent.Columns[place].Nulls[row] }):
			// Nothing refers to a null.
		case parent.Ops[row] == change.Delete && action == change.Follow:
			add(change.Delete, row)
		default:
			add(change.Before, row)
			add(change.After, row+1)
		}
	}
	if keys.Len() == origin.FirstRow {
		keys.Origins = keys.Origins[:len(keys.Origins)-1]
	}
}

// stillHolds reports whether a pending cascade is to be written. If a table that it passes has gone stale
// since it was planned, all that it reaches is loaded again.
func (s *session) stillHolds(pending *item) bool {
	p := pending.plan
	for i, t := range p.reached {
		if t.epoch == p.epochs[i] {
			continue
		}
		for _, other := range p.reached {
			if other.flows() {
				s.reload(other, "a foreign key cascaded into it along with "+t.Name.String()+", which is loaded again")
			}
		}
		return false
	}
	return pending.event.(*change.Cascade).Keys.Len() > 0
}
