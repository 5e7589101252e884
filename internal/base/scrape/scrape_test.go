package scrape

import (
	"strings"
	"testing"
)

func TestCountersAndFlags(t *testing.T) {
	var writes Counters
	writes.Add(0, "kind", "pod", "result", "error")
	writes.Add(1, "kind", "node", "result", "ok")
	writes.Add(2, "kind", "node", "result", "ok")
	page := Page{}
	page.Counters("writes_total", "Writes.", &writes)
	page.Flag("ready", "Readiness.", true, "of", "a")
	page.Flag("ready", "Readiness.", false, "of", "b")
	var got strings.Builder
	if err := page.write(&got); err != nil {
		t.Fatal(err)
	}
	const want = `# HELP ready Readiness.
# TYPE ready gauge
ready{of="a"} 1
ready{of="b"} 0
# HELP writes_total Writes.
# TYPE writes_total counter
writes_total{kind="node",result="ok"} 3
writes_total{kind="pod",result="error"} 0
`
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}
