package deviceplugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/kube/run"
)

// DefaultDir is where the kubelet looks for device plugins.
const DefaultDir = pluginapi.DevicePluginPath

const (
	// retryEvery is short, because a kubelet that has just started fails new pods whose plugin is missing.
	retryEvery       = 250 * time.Millisecond
	predecessorCheck = 100 * time.Millisecond
	socketCheck      = 5 * time.Second
	registerTimeout  = 10 * time.Second
)

// Plugins keeps one plugin registered for each pool. It is not safe for concurrent use.
type Plugins struct {
	Dir     string
	running map[string]*plugin
}

// Serves reports whether a resource has a plugin.
func (ps *Plugins) Serves(name string) bool { return ps.running[name] != nil }

// Advertise serves CPU-Pooler's pools of a layout, and so many units, and no other resource.
func (ps *Plugins) Advertise(layout *allocator.Layout, units map[string]int) {
	wanted := resourcesOf(layout, units)
	for name, p := range ps.running {
		if _, stays := wanted[name]; !stays {
			p.stop()
			delete(ps.running, name)
		}
	}
	if ps.running == nil {
		ps.running = map[string]*plugin{}
	}
	for name, r := range wanted {
		if ps.Serves(name) {
			ps.running[name].set(r)
		} else {
			ps.running[name] = start(ps.Dir, name, r)
		}
	}
}

// Withdraw stops every plugin.
func (ps *Plugins) Withdraw() {
	for _, p := range ps.running {
		p.stop()
	}
	clear(ps.running)
}

func start(dir, name string, r resource) *plugin {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	p := &plugin{
		name:     name,
		socket:   socketOf(dir, name),
		dropped:  make(chan struct{}, 1),
		resource: r,
		changed:  make(chan struct{}),
		stop: func() {
			cancel()
			running.Wait()
		},
	}
	running.Go(func() { p.stayRegistered(ctx) })
	return p
}

func (p *plugin) stayRegistered(ctx context.Context) {
	awaitPredecessor(ctx, p.socket)
	failing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := p.serve(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			logrus.WithError(err).WithField("resource", p.name).Warn("cannot register with the kubelet; trying again")
		}
		failing = err != nil
	}, retryEvery)
}

// socketOf is the same for every agent, which makes it their lock. It is a hash, since a socket's path has
// room for about 100 bytes.
func socketOf(dir, name string) string {
	return filepath.Join(dir, fmt.Sprintf("corral-%.6x.sock", sha256.Sum256([]byte(name))))
}

// awaitPredecessor returns once no other agent serves the socket, and the kubelet has had time to notice.
// When any plugin of a resource hangs up, the kubelet marks all its devices unhealthy, a successor's too.
func awaitPredecessor(ctx context.Context, socket string) {
	// Its only error is the end of ctx.
	_ = wait.PollUntilContextCancel(ctx, predecessorCheck, true, func(ctx context.Context) (gone bool, _ error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err == nil {
			_ = conn.Close() // nothing was sent
		}
		return err != nil, nil
	})
	run.Sleep(ctx, predecessorCheck)
}

// serve registers once, and returns when the kubelet has hung up or, as it does on starting, removed the socket.
func (p *plugin) serve(ctx context.Context) error {
	_ = os.Remove(p.socket) // left by an agent that was killed; Listen reports any trouble
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", p.socket)
	if err != nil {
		return err
	}
	select {
	case <-p.dropped: // by the last kubelet
	default:
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	defer listener.Close() //nolint:errcheck // the server may have closed it
	defer server.Stop()
	pluginapi.RegisterDevicePluginServer(server, p)
	go server.Serve(listener) //nolint:errcheck // ends with Stop
	if err := p.register(ctx); err != nil {
		return err
	}
	logrus.WithField("resource", p.name).Info("registered with the kubelet")
	ticks := time.Tick(socketCheck)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.dropped:
			return nil
		case <-ticks:
			if _, err := os.Stat(p.socket); err != nil {
				return err
			}
		}
	}
}

func (p *plugin) register(ctx context.Context) error {
	kubelet := filepath.Join(filepath.Dir(p.socket), filepath.Base(pluginapi.KubeletSocket))
	conn, err := dial(kubelet)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the call has its own error
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	_, err = pluginapi.NewRegistrationClient(conn).Register(ctx, &pluginapi.RegisterRequest{
		Version:      pluginapi.Version,
		Endpoint:     filepath.Base(p.socket),
		ResourceName: p.name,
		Options:      p.options(),
	})
	return err
}

// dial connects lazily to a socket of the kubelet's.
func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}
