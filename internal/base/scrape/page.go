// Package scrape answers Prometheus in its text format. Prometheus' own client would add to the daemon's
// resident memory, and on a large machine keep both of its threads from the hooks.
package scrape

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Page collects the samples of one scrape. Its methods take labels as names and values in turn.
type Page map[string]*family

type kind string

const (
	counterKind   kind = "counter"
	gaugeKind     kind = "gauge"
	histogramKind kind = "histogram"
)

type family struct {
	kind  kind
	help  string
	lines []string
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)

func (p Page) family(kind kind, name, help string) *family {
	f := p[name]
	if f == nil {
		f = &family{kind: kind, help: help}
		p[name] = f
	}
	return f
}

func (f *family) add(name string, value float64, labels ...string) {
	line := append(make([]byte, 0, 128), name...)
	separator := "{"
	for i := 0; i < len(labels); i += 2 {
		line = append(line, separator+labels[i]+`="`...)
		line = append(line, labelEscaper.Replace(labels[i+1])...)
		line = append(line, '"')
		separator = ","
	}
	if len(labels) > 0 {
		line = append(line, '}')
	}
	line = append(line, ' ')
	line = strconv.AppendFloat(line, value, 'g', -1, 64)
	line = append(line, '\n')
	f.lines = append(f.lines, string(line))
}

// Gauge adds a sample that may rise and fall.
func (p Page) Gauge(name, help string, value float64, labels ...string) {
	p.family(gaugeKind, name, help).add(name, value, labels...)
}

// Flag adds a gauge that is 1 or 0.
func (p Page) Flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	p.Gauge(name, help, value, labels...)
}

// Counter adds a sample that only rises.
func (p Page) Counter(name, help string, value float64, labels ...string) {
	p.family(counterKind, name, help).add(name, value, labels...)
}

func (p Page) write(to io.Writer) error {
	out := bufio.NewWriter(to)
	for _, name := range slices.Sorted(maps.Keys(p)) {
		f := p[name]
		if f.kind != histogramKind { // whose buckets must stay in the order of their bounds
			slices.Sort(f.lines)
		}
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, f.help, name, f.kind)
		for _, line := range f.lines {
			_, _ = out.WriteString(line) // Flush returns the error
		}
	}
	return out.Flush()
}
