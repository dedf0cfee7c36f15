package view

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"lakelog/compactor/view/scalar"
	"lakelog/protocol/change"
)

// semantics is raised whenever the same SELECT would give other rows, so that views are built again.
const semantics = 1

// mostTables is MySQL's own limit for a join.
const mostTables = 61

// Plan is a view's SELECT, compiled for some versions of its tables.
type Plan struct {
	// Columns holds the view's columns, without ids, and Key the places of its key.
	Columns []change.Column
	Key     []int
	// Signature is the same for plans that give the same rows.
	Signature string

	steps   []step
	outputs []*scalar.Expr
	// keyMayRepeat is set where the view has a key that its tables' keys do not make unique.
	keyMayRepeat bool
}

// step joins one table to the rows that those before it make, its left side.
type step struct {
	// table holds the columns that the view reads, and no key.
	table *change.Table
	// unique is set where those columns tell the table's rows apart.
	unique bool
	outer  bool
	// A row of the table takes part if it passes admit, and matches a left row that has its key and
	// passes match. What comes of the join goes on if it passes keep.
	admit, match, keep []*scalar.Expr
	leftKey, rightKey  []scalar.Key
	// pinned holds the columns of which a left row can match only one value.
	pinned []change.ColumnID
}

// tableSet has a bit for each step.
type tableSet uint64

type binder struct {
	*Definition
	scalar.Compiler
	plan   *Plan
	tables []*change.Table
	// visible is how many tables a name may refer to, and used those that names have referred to.
	visible int
	used    tableSet
}

// Bind compiles the view for its tables, given in the order of [Definition.Tables].
func (d *Definition) Bind(tables []*change.Table) (*Plan, error) {
	if len(tables) > mostTables {
		return nil, fmt.Errorf("it joins more than %d tables", mostTables)
	}
	b := &binder{Definition: d, plan: &Plan{}, tables: tables}
	b.Resolve = b.resolve
	for i, table := range tables {
		if table.Loose || table.Columns[0].Source.Name == "" {
			return nil, fmt.Errorf("%q comes from another tool's events, which do not say enough for MySQL's results", table.Name)
		}
		b.plan.steps = append(b.plan.steps, step{table: &change.Table{ID: table.ID}, outer: d.from[i].outer})
	}
	for _, part := range []func() error{b.bindJoins, b.bindWhere, b.bindFields, b.bindKey, b.finish} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	return b.plan, nil
}

func columnNamed(columns []change.Column, name string) int {
	return slices.IndexFunc(columns, func(c change.Column) bool { return strings.EqualFold(c.Name, name) })
}

// goesBy reports whether a table is the one that qualifies a column.
func (b *binder) goesBy(table int, database, alias ast.CIStr) bool {
	return alias.O == b.from[table].alias && (database.O == "" || Means(change.Name{Database: database.O, Table: alias.O}, b.tables[table].Name))
}

func (b *binder) resolve(name *ast.ColumnName) (scalar.Column, error) {
	var found []int
	for i, table := range b.tables[:b.visible] {
		// USING leaves one column of the name, that of the left side.
		merged := slices.ContainsFunc(b.from[i].using, func(c *ast.ColumnName) bool { return c.Name.L == name.Name.L })
		if (name.Table.O == "" && !merged || b.goesBy(i, name.Schema, name.Table)) && columnNamed(table.Columns, name.Name.O) >= 0 {
			found = append(found, i)
		}
	}
	if len(found) == 0 {
		return scalar.Column{}, fmt.Errorf("there is no column %s", scalar.SQL(name))
	} else if len(found) > 1 {
		return scalar.Column{}, fmt.Errorf("more than one table has the column %s", scalar.SQL(name))
	}
	columns := b.tables[found[0]].Columns
	return b.use(found[0], columns[columnNamed(columns, name.Name.O)]), nil
}

// use makes a column one of those that the view reads.
func (b *binder) use(table int, column change.Column) scalar.Column {
	read := b.plan.steps[table].table
	if column.Source.Labels = nil; read.Index(column.ID) < 0 {
		read.Columns = append(read.Columns, column)
	}
	b.used |= 1 << table
	return scalar.Column{Column: column, Table: table, Cell: read.Index(column.ID)}
}

func (b *binder) bindJoins() error {
	for i, s := range b.from {
		b.visible = i + 1
		conditions := slices.Clone(s.on)
		for _, name := range s.using {
			own := &ast.ColumnName{Table: ast.NewCIStr(s.alias), Name: name.Name}
			conditions = append(conditions, &ast.BinaryOperationExpr{Op: opcode.EQ, L: &ast.ColumnNameExpr{Name: name}, R: &ast.ColumnNameExpr{Name: own}})
		}
		for _, node := range conditions {
			if err := b.place(node, func(tableSet) (int, bool) { return i, true }); err != nil {
				return err
			}
		}
	}
	return nil
}

// bindWhere tests each condition as soon as its tables are there. For an inner join that is part of joining.
func (b *binder) bindWhere() error {
	for _, node := range b.where {
		err := b.place(node, func(used tableSet) (int, bool) {
			last := max(bits.Len64(uint64(used)), 1) - 1
			return last, !b.from[last].outer
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// place compiles a condition into the step that where chooses, as part of its join or for after it.
func (b *binder) place(node ast.ExprNode, where func(used tableSet) (at int, joins bool)) error {
	b.used = 0
	condition, err := b.Condition(node)
	if err != nil {
		return err
	}
	at, joins := where(b.used)
	switch s := &b.plan.steps[at]; {
	case !joins:
		s.keep = append(s.keep, condition)
	case b.used&^(1<<at) == 0:
		s.admit = append(s.admit, condition)
	case !b.addKey(at, node):
		s.match = append(s.match, condition)
	}
	return nil
}

// addKey takes a condition that compiles if it equates something of a step's table with something before it.
func (b *binder) addKey(at int, node ast.ExprNode) bool {
	equality, ok := node.(*ast.BinaryOperationExpr)
	if !ok || equality.Op != opcode.EQ {
		return false
	}
	tablesOf := func(side ast.ExprNode) tableSet {
		b.used = 0
		_, _ = b.Compile(side)
		return b.used
	}
	own, before, after := tableSet(1)<<at, tablesOf(equality.L), tablesOf(equality.R)
	left, right, err := b.Keys(equality)
	theirs, ours := equality.L, equality.R
	if before == own {
		before, after, left, right, theirs, ours = after, before, right, left, ours, theirs
	}
	if err != nil || after != own || before&own != 0 {
		return false
	}
	s := &b.plan.steps[at]
	s.leftKey, s.rightKey = append(s.leftKey, left), append(s.rightKey, right)
	// Other types have values that differ and yet compare as equal.
	other, _ := b.Compile(theirs)
	if side, _ := b.Compile(ours); side.Column() != nil && isInteger(side) && isInteger(other) {
		s.pinned = append(s.pinned, side.Column().ID)
	}
	return true
}

func isInteger(e *scalar.Expr) bool {
	return e.Type().Kind == change.Int32 || e.Type().Kind == change.Int64
}

func (b *binder) bindFields() error {
	for _, field := range b.fields {
		if field.WildCard != nil {
			if err := b.bindStar(field.WildCard); err != nil {
				return err
			}
			continue
		}
		output, err := b.Compile(field.Expr)
		if err != nil {
			return err
		}
		name := strings.TrimSpace(field.Text())
		if column, ok := withoutParentheses(field.Expr).(*ast.ColumnNameExpr); ok {
			name = column.Name.Name.O
		}
		if err := b.addOutput(cmp.Or(field.AsName.O, name), output); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) bindStar(star *ast.WildCardField) error {
	before := len(b.plan.outputs)
	for i, table := range b.tables {
		if star.Table.O == "" && len(b.from[i].using) > 0 {
			return unsupported("* together with USING")
		} else if star.Table.O != "" && !b.goesBy(i, star.Schema, star.Table) {
			continue
		}
		for _, column := range table.Columns {
			if err := b.addOutput(column.Name, scalar.OfColumn(b.use(i, column))); err != nil {
				return err
			}
		}
	}
	if len(b.plan.outputs) == before {
		return fmt.Errorf("there is no table %s", star.Table.O)
	}
	return nil
}

func (b *binder) addOutput(name string, output *scalar.Expr) error {
	if columnNamed(b.plan.Columns, name) >= 0 {
		return fmt.Errorf("two of its columns have the name %s; give one another with AS", name)
	}
	b.plan.Columns, b.plan.outputs = append(b.plan.Columns, change.Column{Name: name, Type: output.Type()}), append(b.plan.outputs, output)
	return nil
}

func (b *binder) bindKey() error {
	for _, name := range b.key {
		place := columnNamed(b.plan.Columns, name)
		if place < 0 || slices.Contains(b.plan.Key, place) {
			return fmt.Errorf("its key names %s twice, or its select has no such column", name)
		} else if kind := b.plan.Columns[place].Type.Kind; kind == change.FloatList {
			return fmt.Errorf("its key has %s, of type %s", name, kind)
		}
		b.plan.Key = append(b.plan.Key, place)
	}
	b.plan.keyMayRepeat = len(b.key) > 0 && !b.keyIsUnique()
	return nil
}

// keyIsUnique reports whether the view's key holds that of its first table, and each join finds one row at most.
func (b *binder) keyIsUnique() bool {
	for i, table := range b.tables {
		known := b.plan.steps[i].pinned
		for _, place := range b.plan.Key {
			if column := b.plan.outputs[place].Column(); i == 0 && column != nil && column.Table == 0 {
				known = append(known, column.ID)
			}
		}
		if len(table.Key) == 0 || slices.ContainsFunc(table.Key, func(id change.ColumnID) bool { return !slices.Contains(known, id) }) {
			return false
		}
	}
	return true
}

func (b *binder) finish() error {
	signed := []any{semantics, b.text, b.plan.Columns, b.plan.Key}
	for i, table := range b.tables {
		s := &b.plan.steps[i]
		if i > 0 && len(s.leftKey) == 0 {
			return fmt.Errorf("a join without an equality is not supported: nothing equates %s with a table before it", b.from[i].alias)
		}
		if len(s.table.Columns) == 0 {
			b.use(i, table.Columns[0])
		}
		s.unique = len(table.Key) > 0 && !slices.Contains(s.table.Indexes(table.Key), -1)
		signed = append(signed, s.table)
	}
	text, err := json.Marshal(signed)
	b.plan.Signature = fmt.Sprintf("%.16x", sha256.Sum256(text))
	return err
}

// Tables returns the table of each step.
func (p *Plan) Tables() (ids []change.TableID) {
	for _, s := range p.steps {
		ids = append(ids, s.table.ID)
	}
	return ids
}

// Reads reports whether a table is one of the view's.
func (p *Plan) Reads(id change.TableID) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.table.ID == id })
}

// Fits reports whether a new version of a table holds the columns that the view reads as before.
func (p *Plan) Fits(table *change.Table) bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool {
		return s.table.ID == table.ID && slices.ContainsFunc(s.table.Columns, func(c change.Column) bool {
			place := table.Index(c.ID)
			return place < 0 || table.Columns[place].Type != c.Type
		})
	})
}
