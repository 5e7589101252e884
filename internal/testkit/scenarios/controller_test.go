package scenarios

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/request"
	dialects "github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/plugin"
)

// The tests here make the controller themselves, to give it what no daemon would.

func (n *node) layoutOf(poolFile string) *allocator.Layout {
	n.t.Helper()
	cfg, problems := config.Parse([]byte(poolFile))
	assert.OK(n.t, problems.Err())
	layout, misfits := allocator.NewLayout(n.Machine, cfg)
	assert.OK(n.t, misfits.Err())
	return layout
}

func (n *node) newController(poolFile string, extra ...request.Source) *control.Controller {
	n.t.Helper()
	return control.New(n.layoutOf(poolFile), control.Options{
		Resolver: slices.Concat(dialects.Sources, extra),
		HostRoot: n.Root,
	})
}

// serve runs a controller in the daemon's place, and connects it anew whenever it hangs up.
func (n *node) serve(controller *control.Controller) {
	n.t.Helper()
	n.corral = n.newCorral(func(ctx context.Context, o daemon.Options) error {
		var background sync.WaitGroup
		background.Go(func() { controller.Run(ctx) })
		p := &plugin.Plugin{Controller: controller, Socket: o.NRISocket}
		for ctx.Err() == nil {
			_ = p.Serve(ctx) // whatever has ended the connection, the answer is a new one
			time.Sleep(time.Millisecond)
		}
		background.Wait()
		return nil
	})
	n.start()
}

// A tap is a source that is called, under the controller's lock, whenever a container is resolved.
type tap func(*request.Draft)

func (t tap) Apply(d *request.Draft) error {
	t(d)
	return nil
}

func (t tap) source() request.Source {
	return request.Source{Read: func(*config.Config, *workload.Pod) (request.Reading, error) { return t, nil }}
}

func TestPanicUnderTheLockFailsItsRequestAndMovesNoGrant(t *testing.T) {
	t.Parallel()
	for _, flavor := range nri.Flavors() {
		t.Run(flavor.String(), func(t *testing.T) {
			n := bareNode(t, flavor, small())
			var armed atomic.Bool
			trap := tap(func(*request.Draft) {
				wasArmed := armed.Swap(false)
				if wasArmed {
					panic("trapped")
				}
			})
			n.serve(n.newController("pools: {}", trap.source()))
			neighbour := n.shared()
			first := n.exclusive(2)
			holder := n.exclusive(3)
			had := holder.Actual().CPUs
			assert.OK(t, first.Pod.Remove()) // a fresh grant would now be elsewhere
			pod := n.pod("exclusive")

			for hook, send := range map[string]func() error{
				"creation": func() error {
					_, err := pod.Create(whole(2))
					return err
				},
				"resize": func() error { return holder.Update(whole(4).Resources) },
			} {
				armed.Store(true)
				assert.OK(t, n.AwaitSync(func() error {
					// On a busy machine the hang-up can overtake the reply, so the message varies.
					assert.Mentions(t, send(), "corral")
					return nil
				}))
				assert.Equal(t, "whether the trap is still armed", armed.Load(), false)
				_ = n.Nudge() // fails if the runtime has yet to notice that the old connection has gone
				assert.Equal(t, "the grant after a panic in a "+hook, holder.Actual().CPUs, had)
				n.movesTo(neighbour, rest(holder))
			}
			n.holds(n.run(pod, whole(2)), 2, neighbour, holder)
			n.holds(holder, 3, neighbour)
			assert.Equal(t, "synchronizations", n.Syncs(), 3)
		})
	}
}

func TestStopServesThoseThatWaitWithoutResolvingThemAgain(t *testing.T) {
	n := bareNode(t, plain, small())
	var resolved atomic.Int64
	controller := n.newController("pools: {}", tap(func(*request.Draft) { resolved.Add(1) }).source())
	n.serve(controller)
	bystander := n.shared()
	holder := n.exclusive(12)
	var queue []*container
	for range 20 {
		queue = append(queue, n.run(n.pod(""), named("hungry", milli(10))))
	}
	controller.SetLayout(n.layoutOf(`
pools: {exclusive: {type: exclusive, allowUnrequested: true}}
rules: [{match: {container: hungry}, use: {pool: exclusive, cpus: 6}}]`))
	waiting := func() (count int) {
		for _, c := range controller.Report().Containers {
			if strings.Contains(c.Waiting, "6 exclusive CPUs") {
				count++
			}
		}
		return count
	}
	assert.Equal(t, "those that wait, and are told why", waiting(), 20)

	stop := func(c *container) {
		resolved.Store(0) // a report resolves them, to tell whom a restart would refuse
		assert.OK(t, c.Stop())
		assert.Equal(t, "containers that a stop resolved", resolved.Load(), 0)
	}
	stop(bystander)
	assert.Equal(t, "those that wait after a shared container's stop", waiting(), 20)
	stop(holder)
	assert.Equal(t, "those that wait after the holder's stop", waiting(), 18)
	n.holds(queue[0], 6, queue[1:]...)
	n.holds(queue[1], 6, queue[2:]...)
}

// The limit on descriptors is the whole process's, so this test runs alone.
func TestWithoutInotifyDriftIsPolledForAndTheStatusSaysSo(t *testing.T) {
	n := &node{Runtime: newRuntime(t, newRoot(t, small()), nri.Flavor{Cgroups: nri.V1}), t: t}
	n.Down() // or it would fail to accept connections
	var limit syscall.Rlimit
	assert.OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	controller := n.newController("pools: {}") // inotify fails as it does past fs.inotify.max_user_instances
	assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	t.Parallel()

	assert.OK(t, n.Up())
	n.serve(controller)
	neighbour := n.shared()
	holder := n.exclusive(2)
	contains(t, "the warnings", fmt.Sprint(controller.Report().Warnings), "without inotify", "max_user_instances")
	neighbour.Cgroups()[0].Set(resources{CPUs: all})
	n.movesTo(neighbour, rest(holder))
}
