package allocator_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"gopkg.in/yaml.v3"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/script"
	"github.com/corral-nri/corral/topology"
)

// TestPlacements runs each file of testdata. A file has a machine, perhaps a
// pool file, and steps, each with its result after "=>":
//
//	place POD/CONTAINER CPUS [mem=GiB] [huge=GiB] [device=NODE] [ns=NAME] [within=LIST] | ANNOTATION
//	adopt POD/CONTAINER CPUS at=LIST [idle=LIST] | ANNOTATION
//	keep POD/CONTAINER CPUS at=LIST [idle=LIST] | ANNOTATION
//	limit POD/CONTAINER GiB
//	stop POD/CONTAINER, forget POD/CONTAINER, forget-pod POD, reload FILE, offline LIST
//	pod POD, pool NAME, map
//
// A request may also have scope=pod or scope=budget, figure=CPUS of its pod, and detail=cause or detail=none.
// With set=CPUS it is for a set of that size, of which a whole request is a slice.
//
// For memory, it may have podmem=GiB, devicemems=LIST, one-node and whole-nodes, and an adoption mems=LIST.
// runMemoryStep and runClaimStep have more steps.
//
// The map has a line for each node and L3, and a word for each core: a holder's
// initial in capitals, in lower case if idle, "." if shared, "-" if neither.
func TestPlacements(t *testing.T) {
	script.Run(t, func(t *testing.T, archive *txtar.Archive, steps string) string {
		return newScenario(t, archive).play(steps)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func machineOf(t *testing.T, text []byte) *topology.Machine {
	var spec struct {
		Sockets, Nodes, Caches, Cores, Threads int // the last four a socket, or a core
		Slow, Isolated                         string
		Memoryless                             []int
		Unsized                                []int
		Extra                                  []struct{ Kind, Serves string } // nodes without CPUs
		Hugepages                              map[int]int64
		Distances                              [][]int
	}
	assert.OK(t, yaml.Unmarshal(text, &spec))
	m := example.Generate(example.Shape{
		Sockets:         spec.Sockets,
		NodesPerSocket:  spec.Nodes,
		CachesPerSocket: spec.Caches,
		CoresPerSocket:  spec.Cores,
		Threads:         spec.Threads,
		NodeMemory:      16 << 30,
	})
	if slow := must(cpuset.Parse(spec.Slow)); !slow.IsEmpty() {
		m.Kinds = []cpuset.CPUSet{m.Online.Difference(slow), slow}
	}
	m.Isolated = must(cpuset.Parse(spec.Isolated))
	for _, node := range spec.Memoryless {
		m.Nodes[node].HasMemory = false
		m.Nodes[node].Memory = 0
	}
	for _, node := range spec.Unsized {
		m.Nodes[node].Memory = 0
	}
	for _, extra := range spec.Extra {
		m.Nodes = append(m.Nodes, topology.Node{
			ID:        len(m.Nodes),
			HasMemory: true,
			Memory:    16 << 30,
			Kind:      memoryKinds[extra.Kind],
			Serves:    must(cpuset.Parse(extra.Serves)),
		})
	}
	for node, gib := range spec.Hugepages {
		m.Nodes[node].Hugepages = map[int64]int64{2 << 20: gib << 30}
	}
	for from, row := range spec.Distances {
		for to, distance := range row {
			m.Nodes[from].Distances[to] = distance
		}
	}
	return m
}

var memoryKinds = map[string]topology.MemoryKind{
	"hbm":    topology.HBM,
	"pmem":   topology.PMEM,
	"device": topology.DeviceMemory,
}

type scenario struct {
	*allocator.Allocator
	t        *testing.T
	sections map[string][]byte
	machine  *topology.Machine
	offline  cpuset.CPUSet
	config   *config.Config
	owners   []allocator.Owner // in the order of their first steps
}

func newScenario(t *testing.T, archive *txtar.Archive) *scenario {
	s := &scenario{t: t, sections: map[string][]byte{}}
	for _, section := range archive.Files {
		s.sections[section.Name] = section.Data
	}
	s.machine = machineOf(t, s.sections["machine"])
	s.load("pools")
	layout, _ := allocator.NewLayout(s.machine, s.config)
	s.Allocator = allocator.New(layout)
	return s
}

func (s *scenario) load(section string) {
	cfg, problems := config.Parse(s.sections[section])
	assert.OK(s.t, problems.Err())
	s.config = cfg
}

// play returns the steps with their results.
func (s *scenario) play(steps string) string {
	var played strings.Builder
	for line := range strings.Lines(steps) {
		step, _, _ := strings.Cut(strings.TrimSpace(line), " =>")
		switch {
		case strings.HasPrefix(line, " "):
		case step == "" || step[0] == '#':
			played.WriteString(line)
		default:
			played.WriteString(step + s.run(step) + "\n")
		}
	}
	return played.String()
}

func (s *scenario) run(step string) string {
	head, annotation, _ := strings.Cut(step, " | ")
	words := append(strings.Fields(head), "")
	pod, container, _ := strings.Cut(words[1], "/")
	owner := allocator.Owner{PodUID: pod, Container: container}
	switch words[0] {
	case "stop":
		s.Stop(owner)
	case "forget":
		s.Forget(owner)
	case "forget-pod":
		s.ForgetPod(pod)
	case "limit":
		if err := s.SetMemoryLimit(owner, gibibytes(words[2])); err != nil {
			return " => refused\n  " + err.Error()
		}
		return " => " + s.describe(s.Grant(owner))
	case "pages", "size", "memory", "why":
		return s.runMemoryStep(words, owner)
	case "claim", "forget-claim", "groups":
		return s.runClaimStep(words, annotation)
	case "reload":
		s.load(words[1])
		return s.setLayout()
	case "offline":
		s.offline = must(cpuset.Parse(words[1]))
		return s.setLayout()
	case "map":
		return s.drawMap()
	case "pod":
		return s.describePod(pod)
	case "pool":
		return " => " + s.describePool(words[1])
	default:
		if !slices.Contains(s.owners, owner) {
			s.owners = append(s.owners, owner)
		}
		return " => " + s.ask(words, owner, annotation)
	}
	return ""
}

func (s *scenario) setLayout() (told string) {
	layout, problems := allocator.NewLayout(withOffline(s.machine, s.offline), s.config)
	s.SetLayout(layout)
	for _, p := range problems {
		kind := "error"
		if p.Warning {
			kind = "warning"
		}
		told += fmt.Sprintf("\n  %s: %s", kind, p)
	}
	return told
}

func withOffline(whole *topology.Machine, offline cpuset.CPUSet) *topology.Machine {
	online := func(groups []cpuset.CPUSet) (left []cpuset.CPUSet) {
		for _, g := range groups {
			g = g.Difference(offline)
			if !g.IsEmpty() {
				left = append(left, g)
			}
		}
		return left
	}
	m := *whole
	m.Online = m.Online.Difference(offline)
	m.Offline = offline
	m.Cores = online(m.Cores)
	m.L3 = online(m.L3)
	m.Kinds = online(m.Kinds)
	m.Nodes = slices.Clone(m.Nodes)
	for i := range m.Nodes {
		m.Nodes[i].CPUs = m.Nodes[i].CPUs.Difference(offline)
	}
	return &m
}

func gibibytes(text string) int64 { return must(strconv.ParseInt(text, 10, 64)) << 30 }

func milliCPU(text string) int64 { return int64(must(strconv.ParseFloat(text, 64)) * 1000) }

var (
	scopes  = map[string]allocator.Scope{"pod": allocator.PodScope, "budget": allocator.PodBudgetScope}
	details = map[string]allocator.Detail{"cause": allocator.CauseOnly, "none": allocator.NoDetail}
)

func (s *scenario) ask(words []string, owner allocator.Owner, annotation string) string {
	r := allocator.Request{Owner: owner, Namespace: "default", Placement: must(config.ParsePlacement(annotation))}
	r.MilliCPU = milliCPU(words[2])
	if p := s.config.Pool(r.Pool); r.CPUs == 0 && (p == nil || p.Type == config.Exclusive) {
		r.CPUs = int(r.MilliCPU / 1000)
	}
	var seen allocator.Observed
	for _, option := range words[3:] {
		s.applyOption(option, &r, &seen)
	}
	switch words[0] {
	case "keep":
		return strconv.FormatBool(s.Keep(r, seen.CPUs, seen.IdleSiblings))
	case "adopt":
		g := s.Adopt(r, seen)
		if g == nil {
			return "not adopted"
		}
		return s.describe(g)
	}
	g, err := s.Place(r)
	if refusal, refused := errors.AsType[*allocator.Refusal](err); refused {
		return fmt.Sprintf("refused, %s\n  %s", refusal.Reason, refusal.Message)
	}
	return s.describe(g)
}

func (s *scenario) applyOption(option string, r *allocator.Request, seen *allocator.Observed) {
	switch key, value, _ := strings.Cut(option, "="); key {
	case "":
	case "mem":
		r.MemoryLimit = gibibytes(value)
	case "huge":
		r.Hugepages = map[int64]int64{2 << 20: gibibytes(value)}
	case "podmem":
		r.PodMemoryLimit = gibibytes(value)
	case "devicemems":
		r.DeviceMems = must(bitset.Parse(value))
	case "mems":
		seen.Mems = must(bitset.Parse(value))
	case "one-node":
		r.OneNode = true
	case "whole-nodes":
		r.WholeNodes = true
	case "device":
		r.DeviceNodes = must(bitset.Parse(value))
	case "within":
		r.Within = must(bitset.Parse(value))
	case "claims":
		r.Claims = strings.Split(value, ",")
	case "ns":
		r.Namespace = value
	case "scope":
		r.Scope = scopes[value]
		if r.Scope == allocator.PodBudgetScope {
			r.PodMilliCPU = r.MilliCPU
		}
	case "set":
		r.Scope = allocator.PodSetScope
		r.CPUs = must(strconv.Atoi(value))
		if r.MilliCPU%1000 == 0 {
			r.Slice = int(r.MilliCPU / 1000)
		}
	case "figure":
		r.PodMilliCPU = milliCPU(value)
	case "detail":
		r.Detail = details[value]
	case "at":
		seen.CPUs = must(bitset.Parse(value))
	case "idle":
		seen.IdleSiblings = must(bitset.Parse(value))
	default:
		s.t.Fatalf("unknown option %q", option)
	}
}

func (s *scenario) describe(g *allocator.Grant) string {
	if r := g.Request(); r.Confined() {
		return "node " + g.Nodes().String()
	}
	if !g.Exclusive() {
		return s.CPUsOf(g.SharedPool()).String()
	}
	text := g.CPUs().String()
	if !g.Set().Empty() {
		text += " of " + g.Set().String()
	}
	if !g.IdleSiblings().Empty() {
		text += " idle=" + g.IdleSiblings().String()
	}
	if !g.Mems().Empty() {
		text += " mems=" + g.Mems().String()
	}
	return text
}

func (s *scenario) describePod(uid string) (text string) {
	for _, owner := range s.owners {
		g := s.Grant(owner)
		if owner.PodUID != uid || g == nil {
			continue
		}
		text += fmt.Sprintf("\n  %s: %s", owner.Container, s.describe(g))
		if !g.Exclusive() {
			text += ", shared"
		}
		if g.Holder().Kind == allocator.PodHolder {
			text += ", the pod's"
		}
		if s.Outlives(g) {
			text += ", outlives it"
		}
		if s.Lacks(owner) {
			text += ", lacks some"
		}
	}
	for _, g := range s.Held(uid) {
		text += fmt.Sprintf("\n  kept for %s: %s", g.Request().Container, s.describe(g))
	}
	if !s.HoldsAny(uid) {
		text += "\n  holds nothing"
	}
	return text
}

func (s *scenario) describePool(name string) string {
	room := s.Room(name)
	assert.Equal(s.t, "its room among all rooms", s.Rooms()[name], room)
	if s.config.Pool(name).Type != config.Exclusive {
		return room.CPUs.String()
	}
	return fmt.Sprintf("%v free=%v largest=%d one-node=%d", room.CPUs, room.Free, room.Largest, room.LargestOneNode)
}

func (s *scenario) drawMap() (drawing string) {
	m := s.Layout().Machine()
	marks := s.marks()
	for _, node := range m.Nodes {
		for i, cache := range m.L3 {
			line := ""
			for _, core := range m.Cores {
				if !core.IsSubsetOf(cache.Intersection(node.CPUs)) {
					continue
				}
				line += " "
				for _, cpu := range core.List() {
					line += marks[cpu]
				}
			}
			if line != "" {
				drawing += fmt.Sprintf("\n  node %d L3 %d:%s", node.ID, i, line)
			}
		}
	}
	return drawing
}

// marks returns the letter of each CPU in the map.
func (s *scenario) marks() map[int]string {
	marks := map[int]string{}
	mark := func(cpus bitset.Set, text string) {
		for cpu := range cpus.All() {
			marks[cpu] = text
		}
	}
	mark(s.Layout().Online(), "-")
	mark(s.CPUsOf("shared"), ".")
	for _, owner := range s.owners {
		if g := s.Grant(owner); g != nil {
			mark(g.IdleSiblings(), owner.Container[:1])
		}
	}
	for _, owner := range s.owners {
		if g := s.Grant(owner); g != nil {
			mark(g.CPUs(), strings.ToUpper(owner.Container[:1]))
		}
	}
	return marks
}
