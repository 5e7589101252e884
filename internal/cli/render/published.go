package render

import (
	"io"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
)

// Field is a name and its value. One without a name continues the field before it.
type Field struct{ Name, Value string }

func fieldRows(fields []Field) []row {
	var rows []row
	for _, f := range fields {
		rows = addField(rows, f.Name, f.Value)
	}
	return rows
}

// Fields draws the fields that have a value, under a title.
func Fields(w io.Writer, title string, fields []Field, style Style) error {
	p := &page{Style: style}
	p.section(bold.on(title), nil, fieldRows(fields))
	return p.writeTo(w)
}

// Published draws a report that lacks the shared containers, as one from the API server does.
// The fields take the place of its header.
func Published(w io.Writer, fields []Field, r *status.Report, style Style) error {
	p := &page{Style: style}
	p.add(table(p.columns(), nil, addField(fieldRows(fields), "Machine", summary(r.Machine))))
	if len(r.Pools) > 0 {
		addMap(p, r, nil)
	}
	addHolders(p, r.Containers, nil)
	addClaims(p, r.Claims)
	var rows []row
	for i, mark := range poolMarks(r.Pools) {
		rows = append(rows, publishedPoolRow(r.Pools[i], mark))
	}
	p.section(bold.on("Pools"), []string{"", "POOL", "TYPE", "CPUS", "ROOM"}, rows)
	addTroubles(p, r)
	return p.writeTo(w)
}

func publishedPoolRow(pool status.Pool, mark span) row {
	cpus := orNone(pool.CPUs.String())
	if borrowsFromShared(pool) {
		mark = span{}
		cpus = plain.on(join(" ", pool.CPUs.String(), "from shared"))
	}
	var left span
	if pool.Type == config.Exclusive {
		left = room(pool)
	}
	return row{mark, plain.on(pool.Name), plain.on(string(pool.Type)), cpus, left}
}
