package scenarios

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

// A localLife is a random sequence of events on a node with locality.
type localLife struct {
	*localNode
	random   *rand.Rand
	poolFile string
	services []*container
	requests map[*container]int // in CPUs
	grants   map[*container]string
}

func TestSequencesWithLocality(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		l := &localLife{
			localNode: n,
			random:    rand.New(rand.NewPCG(*seed, uint64(len(t.Name())))),
			poolFile:  byCache,
			requests:  map[*container]int{},
			grants:    map[*container]string{},
		}
		events := []func(){
			l.startService, l.startService, l.endService, l.resizeService, l.startHolder, l.endHolder,
			l.changeLoad, l.changeLoad, l.changePoolFile, l.restartCorral,
		}
		confined := 0
		for range *steps {
			events[l.random.IntN(len(events))]()
			confined += l.check()
		}
		if confined == 0 {
			t.Error("the sequence confined nothing")
		}
	})
}

func (l *localLife) anyService() *container { return l.services[l.random.IntN(len(l.services))] }

func (l *localLife) startService() {
	if len(l.services) < 4 {
		c := l.service(1000 * l.random.Int64N(5))
		l.services = append(l.services, c)
		l.requests[c] = 1
	}
}

func (l *localLife) endService() {
	if len(l.services) > 1 {
		assert.OK(l.t, l.services[0].Pod.Remove())
		delete(l.loads, l.services[0])
		l.services = l.services[1:]
	}
}

func (l *localLife) resizeService() {
	if len(l.services) > 0 {
		c := l.anyService()
		request := 1 + l.random.Int64N(2)
		assert.OK(l.t, c.Update(nri.CPU(1000*request, 1000*(request+l.random.Int64N(5)))))
		l.requests[c] = int(request)
	}
}

// startHolder leaves the shared pool the 8 CPUs that the services can request.
func (l *localLife) startHolder() {
	if len(l.grants) < 2 {
		c := l.exclusive(2 + 2*l.random.Int64N(2))
		l.grants[c] = c.Actual().CPUs
	}
}

func (l *localLife) endHolder() {
	holders := slices.SortedFunc(maps.Keys(l.grants), func(a, b *container) int { return strings.Compare(a.ID, b.ID) })
	if len(holders) > 0 {
		assert.OK(l.t, holders[0].Pod.Remove())
		delete(l.grants, holders[0])
	}
}

func (l *localLife) changeLoad() {
	if len(l.services) > 0 {
		l.loads[l.anyService()].wants = []float64{0.1, 0.5, 2, 6}[l.random.IntN(4)]
	}
	for range 1 + l.random.IntN(6) {
		l.pass(1)
		l.check()
	}
}

func (l *localLife) changePoolFile() {
	l.poolFile = strings.Replace(byCache, "l3", []string{"l3", "l3", "l3", "numa", "none"}[l.random.IntN(5)], 1)
	l.reloadWith(l.poolFile)
}

func (l *localLife) restartCorral() {
	before := map[*container]cpuset.CPUSet{}
	for _, c := range l.services {
		before[c] = cpus(c)
	}
	l.restartWith(l.poolFile)
	for c, set := range before {
		l.runsOn(c, set.String())
	}
}

// check is P1, P3 and P4. It counts the services that run on less than their pool.
func (l *localLife) check() (confined int) {
	l.t.Helper()
	for holder, grant := range l.grants {
		l.runsOn(holder, grant)
	}
	pool := list(rest(slices.Collect(maps.Keys(l.grants))...))
	for _, c := range l.services {
		within(l.t, "the set of "+c.String(), cpus(c), pool)
		if cpus(c).Size() < l.requests[c] {
			l.t.Fatalf("%s requests %d CPUs, and runs on %q", c, l.requests[c], cpus(c))
		}
		if !cpus(c).Equals(pool) {
			confined++
		}
	}
	return confined
}
