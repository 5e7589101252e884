package dra

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/corral-nri/corral/internal/workload"
)

// socketPrefix tells corral's sockets from those of other drivers, in the same folders.
const socketPrefix = "corral-"

// Plugin makes a Driver known to the kubelet. It is not safe for concurrent use.
type Plugin struct {
	Driver     *Driver
	KubeletDir string
	// Instance gives each pod sockets of its own. In an upgrade the kubelet then has two, and misses no call.
	Instance string
	// Registered is called each time that the kubelet accepts the driver.
	Registered func()

	server    *grpc.Server // nil while it is stopped
	listeners []net.Listener
	accepted  atomic.Bool
}

// IsRegistered reports whether the kubelet has accepted the driver since it started.
func (p *Plugin) IsRegistered() bool { return p.accepted.Load() }

func (p *Plugin) accept() {
	p.accepted.Store(true)
	p.Registered()
}

// Start does nothing if the plugin runs. The kubelet finds its socket, also after a restart.
func (p *Plugin) Start(ctx context.Context) error {
	if p.server != nil {
		return nil
	}
	// It is a short hash, since a socket's path has room for about 100 bytes.
	name := fmt.Sprintf("%s%.4x.sock", socketPrefix, sha256.Sum256([]byte(p.Instance)))
	endpoint := filepath.Join(p.KubeletDir, "plugins", workload.ClaimDriver, name)
	calls, err := listen(ctx, endpoint)
	if err != nil {
		return err
	}
	registry, err := listen(ctx, filepath.Join(p.KubeletDir, "plugins_registry", name))
	if err != nil {
		return errors.Join(err, calls.Close())
	}
	p.server = grpc.NewServer()
	p.listeners = []net.Listener{calls, registry}
	drav1.RegisterDRAPluginServer(p.server, p.Driver)
	registration.RegisterRegistrationServer(p.server, &registrar{endpoint: endpoint, accept: p.accept})
	go p.server.Serve(calls)    //nolint:errcheck // ends with Stop
	go p.server.Serve(registry) //nolint:errcheck // likewise
	return nil
}

// Stop finishes the calls under way, such as the one that freed the last claim, and removes the sockets.
func (p *Plugin) Stop() {
	if p.server == nil {
		return
	}
	p.server.GracefulStop()
	p.server = nil
	p.accepted.Store(false)
	for _, listener := range p.listeners {
		_ = listener.Close() // the server has closed those that it had begun to serve
	}
}

// listen first removes the sockets of agents that were killed, which the kubelet would try for ever.
func listen(ctx context.Context, path string) (net.Listener, error) {
	others, err := filepath.Glob(filepath.Join(filepath.Dir(path), socketPrefix+"*.sock"))
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if isDead(ctx, other) {
			_ = os.Remove(other) // Listen fails if it is in the way
		}
	}
	return new(net.ListenConfig).Listen(ctx, "unix", path)
}

func isDead(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// A registrar tells the kubelet where the driver is.
type registrar struct {
	registration.UnimplementedRegistrationServer

	endpoint string
	accept   func()
}

func (r *registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type:              registration.DRAPlugin,
		Name:              workload.ClaimDriver,
		Endpoint:          r.endpoint,
		SupportedVersions: []string{drav1.DRAPluginService},
	}, nil
}

func (r *registrar) NotifyRegistrationStatus(
	_ context.Context, result *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	log := logrus.WithField("driver", workload.ClaimDriver)
	if result.GetPluginRegistered() {
		log.Info("registered with the kubelet")
		r.accept()
	} else {
		log.WithField("error", result.GetError()).Warn("the kubelet has refused the driver")
	}
	return &registration.RegistrationStatusResponse{}, nil
}
