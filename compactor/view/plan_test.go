package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakelog/protocol/change"
)

func TestOnlyAKeyThatCannotRepeatGoesUnchecked(t *testing.T) {
	columns := []change.Column{
		{ID: 1, Name: "id", Type: change.Type{Kind: change.Int32}},
		{ID: 2, Name: "n", Type: change.Type{Kind: change.Int32}},
		{ID: 3, Name: "x", Type: change.Type{Kind: change.Float64}},
	}
	for i, name := range []string{"int", "int", "double"} {
		columns[i].Source.Name = name
	}
	keys := map[string][]change.ColumnID{"t": {1}, "u": {1}, "pair": {1, 2}, "bag": nil}
	for sql, mayRepeat := range map[string]bool{
		"select id from t": false,
		"select t.* from t left join u on u.id = t.n + 1":                false,
		"select t.id from t join pair on pair.id = t.n and t.n = pair.n": false,
		"select n as id from t":                                          true,
		"select id div 2 as id from t":                                   true,
		"select id from pair":                                            true,
		"select id from bag":                                             true,
		"select u.id from t join u on u.id = t.n":                        true,
		"select t.id from t join u on u.n = t.id":                        true,
		"select t.id from t join u on u.id div 2 = t.n":                  true,
		"select t.id from t join u on u.id = t.x":                        true,
		"select t.id from t join pair on pair.id = t.n":                  true,
		"select t.id from t join bag on bag.id = t.n":                    true,
	} {
		definition, err := Parse(change.Name{Database: "d", Table: "v"}, sql, []string{"id"})
		require.NoError(t, err, sql)
		var tables []*change.Table
		for i, name := range definition.Tables() {
			tables = append(tables, &change.Table{ID: change.TableID(i + 1), Name: name, Columns: columns, Key: keys[name.Table]})
		}
		plan, err := definition.Bind(tables)
		require.NoError(t, err, sql)
		assert.Equal(t, mayRepeat, plan.keyMayRepeat, sql)
	}
}
