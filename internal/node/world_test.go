package node_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
	"github.com/corral-nri/corral/topology"
)

// A world is a node, and the runtime and the cgroups that outlast it.
type world struct {
	t        *testing.T
	sections map[string][]byte
	poolFile string
	offline  cpuset.CPUSet
	now      time.Time

	node      *node.Node
	overlay   target.Overlay
	connected bool

	pods       []*workload.LivePod
	containers []*node.Found
	claims     map[string]workload.PreparedClaim
	cgroups    map[target.Key]target.Target // as the targets have left them
	shown      map[target.Key]string

	line string   // of the current step
	said []string // its results
}

func newWorld(t *testing.T, archive *txtar.Archive) *world {
	w := &world{
		t:         t,
		sections:  map[string][]byte{},
		poolFile:  "pools",
		now:       time.Unix(1, 0),
		connected: true,
		claims:    map[string]workload.PreparedClaim{},
		cgroups:   map[target.Key]target.Target{},
		shown:     map[target.Key]string{},
	}
	for _, section := range archive.Files {
		w.sections[section.Name] = section.Data
	}
	w.node = node.New(w.layout(), node.Options{Resolver: all.Sources})
	return w
}

func (w *world) machine() *topology.Machine {
	options := parseStep(string(w.sections["machine"]))
	m := example.Generate(example.Shape{
		Sockets:        options.number("sockets", 1),
		CoresPerSocket: options.number("cores", 4),
		Threads:        options.number("threads", 2),
		NodeMemory:     16 << 30,
	})
	m.Offline = w.offline
	m.Online = m.Online.Difference(w.offline)
	for _, groups := range []*[]cpuset.CPUSet{&m.Cores, &m.L3, &m.Kinds} {
		for i, group := range *groups {
			(*groups)[i] = group.Difference(w.offline)
		}
		*groups = slices.DeleteFunc(*groups, cpuset.CPUSet.IsEmpty)
	}
	for i := range m.Nodes {
		m.Nodes[i].CPUs = m.Nodes[i].CPUs.Difference(w.offline)
	}
	return m
}

func (w *world) layout() *allocator.Layout {
	cfg, problems := config.Parse(w.sections[w.poolFile])
	assert.OK(w.t, problems.Err())
	layout, problems := allocator.NewLayout(w.machine(), cfg)
	assert.OK(w.t, problems.Err())
	return layout
}

func (w *world) setLayout() {
	if w.connected {
		w.node.SetLayout(w.layout())
	}
}

func (w *world) pod(id string) *workload.LivePod {
	at := slices.IndexFunc(w.pods, func(p *workload.LivePod) bool { return p.ID == id })
	if at < 0 {
		w.t.Fatalf("%s: there is no pod %q", w.line, id)
	}
	return w.pods[at]
}

func (w *world) container(id string) *node.Found {
	at := slices.IndexFunc(w.containers, func(c *node.Found) bool { return c.ID == id })
	if at < 0 {
		w.t.Fatalf("%s: there is no container %q", w.line, id)
	}
	return w.containers[at]
}

func resourcesOf(s step, cpus string) workload.Resources {
	r := workload.Resources{
		MilliCPU:    int64(1000 * must(strconv.ParseFloat(cpus, 64))),
		MemoryLimit: int64(s.number("mem", 0)) << 30,
	}
	if r.MilliCPU > 0 && !s.has("nolimit") {
		r.Quota = r.QuotaOf(r.MilliCPU)
	}
	return r
}

func (w *world) runPod(s step) {
	id := s.word(1)
	uid := s.option("uid", id)
	pod := &workload.LivePod{
		Pod: workload.Pod{
			UID:            uid,
			Namespace:      s.option("ns", "default"),
			Name:           uid,
			RuntimeHandler: s.option("handler", ""),
			Labels:         map[string]string{koordinator.ClassLabel: s.option("class", "")},
			Annotations:    s.annotations,
			QoS:            config.Guaranteed,
			Resources:      resourcesOf(s, s.option("cpus", "0")),
			CRIO:           crio.Read(s.annotations),
		},
		ID:         id,
		Cgroup:     workload.Cgroup{Dir: "/" + uid},
		Allowed:    s.list("allowed"),
		OwnsCgroup: s.has("v2"),
	}
	if pod.OwnsCgroup {
		pod.Pause = pod.Cgroup.Child("", "", id)
	}
	w.pods = append(w.pods, pod)
	if w.connected {
		w.node.RunPod(pod)
	}
}

func (w *world) create(s step) error {
	id := s.word(1)
	podID, name, _ := strings.Cut(id, "/")
	name, _, _ = strings.Cut(name, "#")
	w.now = w.now.Add(time.Millisecond)
	c := &node.Found{Pod: w.pod(podID), CreatedAt: w.now.UnixNano()}
	c.ID = id
	c.Name = name
	c.Resources = resourcesOf(s, s.word(2))
	c.Env = claimVariables(s)
	c.SpecCPUs = s.list("at")
	if !w.connected {
		c.Started = !s.has("unstarted")
		c.Reported = c.SpecCPUs
		w.containers = append(w.containers, c)
		w.move(id, c.SpecCPUs)
		return nil
	}
	launch, err := w.node.Create(c.Pod, c.LiveContainer, w.now)
	if err != nil {
		return err
	}
	for _, process := range launch.Processes {
		w.say("starts %v on %q", process.Command, process.CPUs)
	}
	w.apply()
	first := w.cgroups[target.ContainerKey(id)]
	c.Reported = first.CPUs
	c.EnvCPUs = first.Own
	c.EnvPool = first.Pool
	c.SpecRealTime = first.Tuning.Scheduler.Policy.RealTime()
	if s.has("unconfirmed") {
		return nil
	}
	w.containers = append(w.containers, c)
	w.node.Created(id)
	return w.start(id)
}

func (w *world) start(id string) error {
	c := w.container(id)
	if err := w.node.Start(id, w.now); err != nil {
		return err
	}
	c.Started = true
	if c.Pod.Sandbox() == workload.NoSandbox {
		w.node.SetRunsNatively(c.Pod.ID)
	}
	return nil
}

func (w *world) resize(s step) error {
	c := w.container(s.word(1))
	to := resourcesOf(s, s.word(2))
	if w.connected {
		if err := w.node.Resize(c.ID, to, c.Host, w.now); err != nil {
			return err
		}
	}
	c.Resources = to
	return nil
}

func (w *world) resizePod(s step) {
	pod := w.pod(s.word(1))
	pod.Resources = resourcesOf(s, s.word(2))
	w.node.SetPodResources(pod.ID, pod.Resources)
}

func (w *world) stop(id string) {
	stopped := w.container(id)
	w.containers = slices.DeleteFunc(w.containers, func(c *node.Found) bool { return c == stopped })
	if w.connected {
		w.node.Stop(id)
		assert.Equal(w.t, "whether it knows a stopped container", w.node.Knows(stopped.Pod.ID, id), true)
		w.node.Remove(stopped.Pod.ID, id)
		assert.Equal(w.t, "whether it knows a removed container", w.node.Knows(stopped.Pod.ID, id), false)
	}
}

func (w *world) stopPod(id string) {
	w.containers = slices.DeleteFunc(w.containers, func(c *node.Found) bool { return c.Pod.ID == id })
	w.pods = slices.DeleteFunc(w.pods, func(p *workload.LivePod) bool { return p.ID == id })
	if w.connected {
		w.node.StopPod(id)
	}
}

func (w *world) move(id string, cpus bitset.Set) {
	key := target.ContainerKey(id)
	cgroup := w.cgroups[key]
	cgroup.CPUs = cpus
	w.cgroups[key] = cgroup
	delete(w.shown, key)
}

func (w *world) restart(s step) {
	for key, cgroup := range w.cgroups {
		if s.has("norecords") {
			cgroup.Records = nil
			w.cgroups[key] = cgroup
		}
		// A new node cannot tell of what has ended before it.
		runs := slices.ContainsFunc(w.containers, func(c *node.Found) bool { return c.ID == key.ID })
		if key.Kind == target.KindContainer && !runs {
			w.remove(key)
		}
	}
	w.overlay = target.Overlay{}
	w.node = node.New(w.layout(), node.Options{Resolver: all.Sources})
	w.restoreClaims()
	w.synchronize()
}

func (w *world) synchronize() {
	var pods []node.FoundPod
	for _, pod := range w.pods {
		pods = append(pods, node.FoundPod{
			LivePod:   pod,
			PauseCPUs: w.cgroups[target.HelperKey(pod.ID)].CPUs,
			Records:   w.cgroups[target.PodKey(pod.Cgroup.Dir)].Records,
		})
	}
	var found []node.Found
	for _, c := range w.containers {
		found = append(found, w.observe(*c))
	}
	w.connected = true
	w.node.SyncPods(pods)
	w.node.Sync(pods, found)
}

// observe adds what a container's cgroup shows.
func (w *world) observe(c node.Found) node.Found {
	cgroup := w.cgroups[target.ContainerKey(c.ID)]
	c.CPUs = cgroup.CPUs
	if c.CPUs.Empty() {
		c.CPUs = w.node.Layout().Online()
	}
	c.Mems = cgroup.Mems
	c.QuotaLifted = cgroup.Unthrottled && c.Quota > 0
	c.InOwnCgroup = c.Started && c.Pod.Sandbox() == workload.NoSandbox
	if len(cgroup.Records) > 0 {
		c.Record = &cgroup.Records[0]
	}
	return c
}
