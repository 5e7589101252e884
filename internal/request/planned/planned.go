// Package planned makes a container prefer the CPUs, or the NUMA node, that the extender counted on.
package planned

import (
	"encoding/json"
	"maps"
	"unicode/utf8"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
)

// maxListBytes is more than a list of any machine's CPUs takes in practice. A longer one is ignored.
const maxListBytes = 4 << 10

var limit = request.Limit{Bytes: request.MaxPlanBytes, Entries: request.MaxPlanEntries, Depth: 1, Noun: "containers"}

// Source reads request.PlanKey, and ignores a malformed one.
var Source = request.Source{Read: read}

// reading parses only the lists that are of use, since the 6 bytes of "0-8191" make a set of 1 KiB.
type reading struct{ lists bounded.Lazy[bitset.Set] }

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	text, err := limit.Annotation(pod, request.PlanKey)
	if err != nil {
		return nil, err
	}
	lists := decode(text)
	if len(lists) == 0 {
		return nil, nil
	}
	r := &reading{}
	r.lists.Texts = bounded.NewTable(lists)
	return r, nil
}

func decode(text string) map[string]string {
	// The decoder would turn each invalid byte into three.
	if text == "" || !utf8.ValidString(text) {
		return nil
	}
	var lists map[string]string
	if err := json.Unmarshal([]byte(text), &lists); err != nil {
		return nil
	}
	maps.DeleteFunc(lists, func(_, list string) bool { return len(list) > maxListBytes })
	return lists
}

func (r *reading) Apply(d *request.Draft) error {
	if d.Final || !d.Exclusive() && d.Request.WithDefaults(d.PoolDefaults()).NUMA != config.NUMASingle {
		return nil
	}
	cpus, _ := r.lists.Get(d.Container.Name, parseList)
	if suits(d, cpus) {
		d.Request.Earlier = cpus
		d.Request.Planned = true
	}
	return nil
}

// parseList returns no CPU for a malformed list.
func parseList(list string) bitset.Set {
	cpus, err := bitset.Parse(list)
	if err != nil {
		return bitset.Set{}
	}
	return cpus
}

func suits(d *request.Draft, cpus bitset.Set) bool {
	tooMany := d.Exclusive() && cpus.Len() > d.Request.CPUs && !d.Request.WholeNodes
	if cpus.Empty() || tooMany {
		return false
	}
	// The extender cannot foresee which devices a container is given.
	deviceNodes := d.Node.Locality.Nodes
	if deviceNodes.Empty() || d.Request.Near != "" || d.PoolDefaults().Near != "" {
		return true
	}
	return d.Node.Layout != nil && cpus.Within(d.Node.Layout.CPUsOn(deviceNodes))
}
