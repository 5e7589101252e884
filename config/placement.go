package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

const wantPlacement = "a pool's name or a map such as {pool: exclusive, numa: single}"

// The options' values, in the order of their constants.
var (
	numaNames   = []string{"prefer", "single", "device", "spread"}
	l3Names     = []string{"pack", "spread", "exclusive"}
	smtNames    = []string{"whole-cores", "one-per-core", "any"}
	memoryNames = []string{"auto", "local", "any", "strict"}
	kindNames   = []string{"dram", "hbm", "pmem"}
	scopeNames  = []string{"container", "pod"}
)

func (n NUMA) String() string   { return numaNames[n] }
func (l L3) String() string     { return l3Names[l] }
func (s SMT) String() string    { return smtNames[s] }
func (m Memory) String() string { return memoryNames[m] }

func (k MemoryKinds) String() string {
	var names []string
	for bit, name := range kindNames {
		if k&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// An Annotation is the value of one of corral's annotations, or a rule's `use`.
type Annotation struct {
	Placement Placement
	Tuning    TuningOptions
}

// ParseAnnotation reads a pool's name, or a YAML map.
// Whether the pools exist and suit the options is for Config.ValidateAnnotation to say.
func ParseAnnotation(value string) (Annotation, error) { return parseAnnotation(value, annotationKeys) }

// ParsePlacement reads an annotation that has no tuning, as Placement.String writes it.
func ParsePlacement(value string) (Placement, error) {
	annotation, err := parseAnnotation(value, placementKeys)
	return annotation.Placement, err
}

func parseAnnotation(value string, keys []string) (Annotation, error) {
	if len(value) > MaxPlacementBytes {
		return Annotation{}, fmt.Errorf("the value is longer than %d bytes; write %s", MaxPlacementBytes, wantPlacement)
	}
	if name := strings.TrimSpace(value); isName(name) {
		return Annotation{Placement: Placement{Pool: name}}, nil
	}
	var report yamldoc.Report
	annotation := readAnnotation(&report, value, keys)
	if report.Problems == nil {
		return annotation, nil
	}
	return Annotation{}, firstProblems(&report)
}

// firstProblems joins a few of a report's problems on one line.
func firstProblems(report *yamldoc.Report) error {
	const mostShown = 3 // the message becomes a pod's event
	var messages []string
	for _, problem := range report.Problems[:min(len(report.Problems), mostShown)] {
		messages = append(messages, problem.Message)
	}
	return errors.New(strings.Join(messages, "; also "))
}

func readAnnotation(report *yamldoc.Report, value string, keys []string) Annotation {
	root := onlyDocument(report.Parse([]byte(value)))
	if root.IsMap() {
		return readAnnotationMap(root, keys)
	}
	name, _ := root.Scalar(wantPlacement)
	switch {
	case isName(name) || report.Problems != nil:
	case len(name) > MaxNameLength && isName(name[:MaxNameLength]):
		report.Addf(0, "%s is too long for a pool's name; write %s", suggest.Quote(name), nameRule)
	default:
		report.Addf(0, "must be %s, not %s", wantPlacement, suggest.Quote(value))
	}
	return Annotation{Placement: Placement{Pool: name}}
}

// readOption returns the constant of an option's value. The first is the default.
func readOption[T ~uint8](v yamldoc.Value, names []string) T {
	at := v.Choice(names...)
	if at < 0 {
		return 0
	}
	return T(at)
}

var (
	placementKeys  = []string{"pool", "cpus", "numa", "l3", "smt", "memory", "memoryKinds", "near", "shared", "scope"}
	annotationKeys = slices.Concat(placementKeys, tuningKeys)
)

// sharedOptions are those that a container of a shared pool can have.
var sharedOptions = []string{"numa", "near"}

func readAnnotationMap(v yamldoc.Value, keys []string) Annotation {
	fields := v.Fields(keys...)
	p := readOptions(fields)
	p.Pool = readName(fields["pool"])
	p.CPUs = fields["cpus"].Int(1, bitset.Limit)
	p.Shared = readName(fields["shared"])
	p.WholePod = fields["scope"].Choice(scopeNames...) == slices.Index(scopeNames, "pod")
	if !fields["pool"].Present() {
		// Validate passes over an option that was given its default value.
		forShared := func(key string) bool { return slices.Contains(sharedOptions, key) }
		if !p.HasOptions() && len(slices.DeleteFunc(slices.Collect(maps.Keys(fields)), forShared)) > 0 {
			v.Failf("these options are only for an exclusive pool; add pool: exclusive")
		}
		p.Pool = SharedPool
	}
	return Annotation{Placement: p, Tuning: readTuning(fields)}
}

// readOptions reads those that a pool can have defaults for.
func readOptions(fields map[string]yamldoc.Value) Placement {
	p := Placement{
		NUMA:        readNUMA(fields["numa"]),
		L3:          readOption[L3](fields["l3"], l3Names),
		SMT:         readOption[SMT](fields["smt"], smtNames),
		Memory:      readOption[Memory](fields["memory"], memoryNames),
		MemoryKinds: readMemoryKinds(fields["memoryKinds"]),
		Near:        readDevice(fields["near"]),
	}
	state := func(option Options, key string, isZero bool) {
		if isZero && fields[key].Present() {
			p.Stated |= option
		}
	}
	state(OptionNUMA, "numa", p.NUMA == NUMAPrefer)
	state(OptionL3, "l3", p.L3 == L3Pack)
	state(OptionSMT, "smt", p.SMT == SMTWholeCores)
	state(OptionMemory, "memory", p.Memory == MemoryAuto)
	if p.Memory == MemoryAny && p.MemoryKinds != 0 {
		fields["memoryKinds"].Failf("has no effect with memory: any, which binds no memory; remove one of the two")
	}
	return p
}

// readNUMA has advice of its own for a node's number, which no value of the option stands for.
func readNUMA(v yamldoc.Value) NUMA {
	text, ok := v.Scalar("one of " + strings.Join(numaNames, ", "))
	if !ok {
		return NUMAPrefer
	}
	if _, err := strconv.Atoi(text); err == nil {
		v.Failf("cannot name a NUMA node; write numa: single for any one, or near: DEVICE for that of a device")
		return NUMAPrefer
	}
	return readOption[NUMA](v, numaNames)
}

func readMemoryKinds(v yamldoc.Value) MemoryKinds {
	var kinds MemoryKinds
	items := v.OneOrMore()
	for _, item := range items {
		if bit := item.Choice(kindNames...); bit >= 0 {
			kinds |= 1 << bit
		}
	}
	if v.IsList() && len(items) == 0 {
		v.Failf("is empty; list some of dram, hbm and pmem, or remove it")
	}
	return kinds
}

var (
	pciAddress    = regexp.MustCompile(`^([[:xdigit:]]{4,8}:)?[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[0-7]$`)
	interfaceName = regexp.MustCompile(`^\w[\w.-]{0,14}$`)
)

// readDevice returns a PCI address as sysfs spells it, or an interface's name.
func readDevice(v yamldoc.Value) string {
	const want = "a PCI address such as 0000:3b:00.0 or a network interface such as eth0"
	text, ok := v.Scalar(want)
	isInterface := interfaceName.MatchString(text) && !strings.EqualFold(text, "null")
	if !ok || isInterface {
		return text
	}
	if !pciAddress.MatchString(text) {
		v.Failf("must be %s, not %s", want, suggest.Quote(text))
	} else if strings.Count(text, ":") == 1 {
		text = "0000:" + text
	}
	return strings.ToLower(text)
}

// String returns the shortest annotation value that means p.
func (p Placement) String() string {
	options := p.options()
	if options == nil {
		return p.Pool
	}
	return "{pool: " + p.Pool + ", " + strings.Join(options, ", ") + "}"
}

// HasOptions reports whether p says more than its pool. An option that is stated at its zero value says nothing.
func (p Placement) HasOptions() bool { return p != Placement{Pool: p.Pool, Stated: p.Stated} }

// Confines reports whether p keeps a container of a shared pool on some NUMA nodes.
func (p Placement) Confines() bool {
	return p.NUMA == NUMASingle || p.NUMA == NUMADevice || p.Near != ""
}

// withoutSharedOptions returns what only an exclusive pool can give of p.
func (p Placement) withoutSharedOptions() Placement {
	if p.NUMA != NUMASpread {
		p.NUMA = NUMAPrefer
	}
	p.Stated &^= OptionNUMA
	p.Near = ""
	return p
}

// gives reports whether an option has a value of p's own: a stated one, or any but the zero value.
func (p Placement) gives(option Options) bool {
	given := p.Stated
	if p.NUMA != NUMAPrefer {
		given |= OptionNUMA
	}
	if p.L3 != L3Pack {
		given |= OptionL3
	}
	if p.SMT != SMTWholeCores {
		given |= OptionSMT
	}
	if p.Memory != MemoryAuto {
		given |= OptionMemory
	}
	return given&option != 0
}

// options lists the options that are given, as "key: value".
func (p Placement) options() []string {
	var options []string
	add := func(set bool, key, value string) {
		if set {
			options = append(options, key+": "+value)
		}
	}
	add(p.CPUs != 0, "cpus", strconv.Itoa(p.CPUs))
	add(p.gives(OptionNUMA), "numa", p.NUMA.String())
	add(p.gives(OptionL3), "l3", p.L3.String())
	add(p.gives(OptionSMT), "smt", p.SMT.String())
	add(p.gives(OptionMemory), "memory", p.Memory.String())
	add(p.MemoryKinds != 0, "memoryKinds", p.MemoryKinds.String())
	add(p.Near != "", "near", p.Near)
	add(p.Shared != "", "shared", p.Shared)
	add(p.WholePod, "scope", "pod")
	return options
}
