package render

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/topology"
)

var (
	update    = flag.Bool("update", false, "rewrite the golden files")
	inkEscape = regexp.MustCompile("\x1b\\[[0-9;]+m")
)

type drawing func(io.Writer, Style) error

func topologyOf(m *topology.Machine) drawing {
	return inventoryOf(topology.Inventory{Machine: m, Hugepages: m.UnusedHugepages()})
}

func inventoryOf(inventory topology.Inventory) drawing {
	return func(w io.Writer, s Style) error { return Topology(w, inventory, s) }
}

// serverWithAllKinds has a node of each kind of memory, and half of a node's hugepages in use.
func serverWithAllKinds() topology.Inventory {
	m, devices := example.Server()
	for i, kind := range []topology.MemoryKind{topology.HBM, topology.PMEM, topology.DeviceMemory} {
		m.Nodes = append(m.Nodes, topology.Node{
			ID: 2 + i, HasMemory: true, Memory: 16 << 30, Kind: kind, Serves: m.Nodes[i%2].CPUs,
		})
	}
	pages := m.UnusedHugepages()
	pages[topology.PageKey{Node: 1, Size: 1 << 30}] = topology.Pages{Total: 8 << 30, Free: 4 << 30}
	devices[0].Mems = bitset.Of(4)
	devices[1].VirtualFunctions = 8
	devices[3].Node = -1
	return topology.Inventory{Machine: m, Hugepages: pages, Devices: devices}
}

func reportOf(r *status.Report) drawing {
	return func(w io.Writer, s Style) error { return Report(w, r, s) }
}

func explanationOf(r *status.Report) drawing {
	e := Explanation{Containers: r.Containers, Refusals: r.Refusals}
	return func(w io.Writer, s Style) error { return Explain(w, e, s) }
}

func (d drawing) text(t *testing.T, style Style) string {
	t.Helper()
	var out strings.Builder
	assert.OK(t, d(&out, style))
	return out.String()
}

func TestGolden(t *testing.T) {
	small := example.Generate(example.Shape{CoresPerSocket: 4, Threads: 2})
	large := example.Generate(example.Shape{
		Sockets:         2,
		NodesPerSocket:  2,
		CachesPerSocket: 8,
		CoresPerSocket:  64,
		Threads:         2,
		NodeMemory:      192 << 30,
	})
	use := measure.Use{0: .1, 1: 1, 2: .75, 3: .5, 4: .25, 17: 0, 18: 0, 19: 0, 13: .9}
	drawings := map[string]drawing{
		"topology":       topologyOf(example.Example()),
		"topology-kinds": inventoryOf(serverWithAllKinds()),
		"topology-odd":   topologyOf(oddMachine()),
		"status":         reportOf(troubledNode()),
		"watch":          func(w io.Writer, s Style) error { return Live(w, troubledNode(), use, s) },
		"explain":        explanationOf(troubledNode()),
		"noise":          noiseOf(noisyPod()),
		"plan-8":         reportOf(busyNode(small, 1)),
		"plan-256":       reportOf(busyNode(large, 12)),
	}
	for name, draw := range drawings {
		t.Run(name, func(t *testing.T) {
			got := draw.text(t, Style{})
			path := filepath.Join("testdata", name+".txt")
			if *update {
				assert.OK(t, os.WriteFile(path, []byte(got), 0o644))
			}
			want, err := os.ReadFile(path)
			assert.OK(t, err)
			if got != string(want) {
				t.Errorf("the drawing differs; if this is right, run with -update:\n%s", got)
			}

			colored := draw.text(t, Style{Color: true})
			if colored == got {
				t.Error("colour adds no ink")
			}
			assert.Equal(t, "the text under the ink", squeeze(inkEscape.ReplaceAllString(colored, "")), squeeze(got))
		})
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// checkSays wants a phrase in a drawing, however it is aligned and wrapped.
func checkSays(t *testing.T, text, phrase string) {
	t.Helper()
	if !strings.Contains(squeeze(text), phrase) {
		t.Errorf("want %q in:\n%s", phrase, text)
	}
}

func checkOmits(t *testing.T, text, phrase string) {
	t.Helper()
	if strings.Contains(squeeze(text), phrase) {
		t.Errorf("want no %q in:\n%s", phrase, text)
	}
}

func checkWidth(t *testing.T, text string, columns int) {
	t.Helper()
	for printed := range strings.SplitSeq(text, "\n") {
		if width := (span{text: printed}).width(); width > columns {
			t.Fatalf("%d columns of %d: %s", width, columns, printed)
		}
	}
}

// readMap reads a picture as a person would: a number in a box names the mark
// below it, or the one above it if the number ends its column.
func readMap(text string) map[int]string {
	words := regexp.MustCompile(`[^ │]+`)
	var rows []map[int]string // by the column in which a word ends
	for printed := range strings.SplitSeq(text, "\n") {
		cells := map[int]string{}
		if strings.Contains(printed, "│") {
			for _, at := range words.FindAllStringIndex(printed, -1) {
				column := len([]rune(printed[:at[1]]))
				cells[column] = printed[at[0]:at[1]]
			}
		}
		rows = append(rows, cells)
	}
	marks := map[int]string{}
	for y, cells := range rows {
		for x, word := range cells {
			cpu, err := strconv.Atoi(word)
			if err != nil {
				continue
			}
			mark := rows[y+1][x]
			if mark == "" || unicode.IsDigit(rune(mark[0])) {
				mark = rows[y-1][x]
			}
			marks[cpu] = mark
		}
	}
	return marks
}

func checkMachine(t *testing.T, m *topology.Machine) {
	t.Helper()
	r := busyNode(m, 1)
	want := paintReport(r).marks
	for _, columns := range []int{minWidth, 80, maxWidth} {
		checkWidth(t, topologyOf(m).text(t, Style{Width: columns}), columns)
		text := reportOf(r).text(t, Style{Width: columns})
		checkWidth(t, text, columns)
		got := readMap(text)
		for _, core := range m.Cores {
			cpus := core.List()
			for _, cpu := range []int{cpus[0], cpus[len(cpus)-1]} {
				if got[cpu] != want[cpu].text {
					t.Fatalf("CPU %d reads as %q, want %q:\n%s", cpu, got[cpu], want[cpu].text, text)
				}
			}
		}
	}
}

func TestRecordedMachinesFitAndCanBeRead(t *testing.T) {
	for _, name := range recorded.NamesOrSkip(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkMachine(t, recorded.Machine(t, name))
		})
	}
}

func TestHugeMachinesFitAndCanBeRead(t *testing.T) {
	manyNodes := example.Shape{Sockets: 8, NodesPerSocket: 4, CachesPerSocket: 8, CoresPerSocket: 64, Threads: 2}
	checkMachine(t, example.Generate(manyNodes))
	checkMachine(t, example.Generate(example.Shape{CoresPerSocket: 1100}))
}

func TestEveryHolderHasItsOwnLabel(t *testing.T) {
	for n, want := range map[int]string{0: "A", 25: "Z", 26: "AA", 62: "BK", 701: "ZZ", 702: "AAA"} {
		held, idle := holderMarks(n)
		assert.Equal(t, fmt.Sprint("the CPUs of holder ", n), held.text, want)
		assert.Equal(t, fmt.Sprint("the idle siblings of holder ", n), idle.text, strings.ToLower(want))
	}
}

func TestUsersTextIsTamed(t *testing.T) {
	text := "a\x1b[2J\r\n\a\u009b\u202e\xff" + strings.Repeat("漢字", 80)
	r := troubledNode()
	r.Runtime.Name = text
	r.Config.Path = text
	r.Config.Error = text
	r.Warnings = []string{text}
	r.Pools[0].Name = text
	r.Refusals[0].Pod = text
	r.Refusals[0].Message = text
	for i := range r.Containers {
		c := &r.Containers[i]
		c.Pod = text
		c.Pool = text
		c.Waiting = text
		c.Why = []string{text}
	}
	for _, draw := range []drawing{reportOf(r), explanationOf(r)} {
		got := draw.text(t, Style{})
		if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("want escapes in place of control characters: %q", got)
		}
		checkSays(t, got, `a\x1b[2J`)
		checkWidth(t, strings.NewReplacer("漢", "xx", "字", "xx").Replace(got), maxWidth)
	}
}

func TestWidthOfText(t *testing.T) {
	for text, want := range map[string]int{"ab": 2, "漢字": 4, "e\u0301": 1, "🙂": 2, "┌─·█": 4} {
		assert.Equal(t, text, plain.on(text).width(), want)
	}
}

func TestHeaderTellsTheMode(t *testing.T) {
	for want, r := range map[string]*status.Report{
		"not connected": {Mode: status.Active},
		"standby":       {Mode: status.Standby},
		"released":      {Mode: status.Released},
		"dry run":       {Mode: status.DryRun, Connected: true},
		"1 refused":     {Mode: status.Plan, Refusals: []status.Refusal{{}}},
	} {
		checkSays(t, reportOf(r).text(t, Style{}), want)
	}
}

func TestStandingBackNamesTheNodeAndShowsNoFreeCPUs(t *testing.T) {
	r := troubledNode()
	r.Mode = status.StandingBack
	r.StandingBack = "the policy is static"
	r.Node = "worker-1"
	r.Instance = "4f2a"
	got := reportOf(r).text(t, Style{})
	checkSays(t, got, "standing back: corral places nothing on this node "+
		"Why the policy is static Node worker-1 Instance 4f2a")
	checkOmits(t, got, "Pools")
}

func TestNoColourOffATerminal(t *testing.T) {
	assert.Equal(t, "the style", StyleFor(&bytes.Buffer{}), Style{Width: maxWidth})
}

func TestDryRunTellsWhatWouldMove(t *testing.T) {
	r := troubledNode()
	r.Mode = status.DryRun
	got := reportOf(r).text(t, Style{})
	checkSays(t, got, "No container would move")
	checkOmits(t, got, "Unverified")

	r.Containers[0].Current = r.Containers[0].CPUs
	r.Containers[1].Current = list("0-31")
	r.Containers[2].Current = list("0-31")
	r.Containers[3].Current = list("0-31")
	r.Containers[3].CPUs = r.Containers[2].CPUs
	checkSays(t, reportOf(r).text(t, Style{}), "Would move CONTAINER FROM TO "+
		"shop/db-0/app 0-31 1-3,17-19 "+
		"shop/front/nginx and 1 more 0-31 13-14,29-30 Exclusive")
}

func TestPlanGroupsIdenticalRefusals(t *testing.T) {
	r := &status.Report{Mode: status.Plan}
	for i, message := range []string{"no room", "bad key", "no room", "no room"} {
		refusal := status.Refusal{Namespace: "a", Pod: strconv.Itoa(i), Name: "c", Message: message}
		r.Refusals = append(r.Refusals, refusal)
	}
	got := reportOf(r).text(t, Style{})
	if !strings.HasSuffix(squeeze(got), "Refused - a/0/c and 2 more: no room - a/1/c: bad key") {
		t.Errorf("got:\n%s", got)
	}
}

func TestAFrameNeverScrollsAndLeavesWrappingOn(t *testing.T) {
	escape := regexp.MustCompile("\x1b[^a-zA-Z]*.")
	for rows, want := range map[int]string{0: "1 2 3 4", 5: "1 2 3 4", 4: "1 2 and 2 more lines; enlarge the window"} {
		got := overwrite("1\n2\n3\n4\n", rows)
		assert.Equal(t, fmt.Sprintf("the text in %d rows", rows), squeeze(escape.ReplaceAllString(got, "")), want)
		if !strings.HasSuffix(got, "\x1b[?7h") {
			t.Errorf("in %d rows, wrapping stays off: %q", rows, got)
		}
	}
}
