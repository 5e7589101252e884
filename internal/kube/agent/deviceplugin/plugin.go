package deviceplugin

import (
	"context"
	"sync"

	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/corral-nri/corral/internal/base/wake"
)

// A plugin answers the kubelet for one resource.
type plugin struct {
	pluginapi.UnimplementedDevicePluginServer
	name    string // of the resource
	socket  string
	stop    func()
	dropped chan struct{} // the kubelet has hung up

	mu       sync.Mutex
	resource resource
	changed  chan struct{} // closed when resource is replaced
}

func (p *plugin) set(r resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r == p.resource {
		return
	}
	p.resource = r
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *plugin) get() (resource, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.resource, p.changed
}

func (p *plugin) options() *pluginapi.DevicePluginOptions {
	r, _ := p.get()
	return &pluginapi.DevicePluginOptions{GetPreferredAllocationAvailable: r.namesCPUs()}
}

func (p *plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return p.options(), nil
}

func (p *plugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	defer wake.Signal(p.dropped)
	for {
		r, changed := p.get()
		if err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: r.devices()}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (p *plugin) GetPreferredAllocation(
	_ context.Context, request *pluginapi.PreferredAllocationRequest,
) (*pluginapi.PreferredAllocationResponse, error) {
	r, _ := p.get()
	response := &pluginapi.PreferredAllocationResponse{}
	for _, c := range request.ContainerRequests {
		preferred := &pluginapi.ContainerPreferredAllocationResponse{DeviceIDs: r.prefer(c)}
		response.ContainerResponses = append(response.ContainerResponses, preferred)
	}
	return response, nil
}

func (p *plugin) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	r, _ := p.get()
	response := &pluginapi.AllocateResponse{}
	for _, c := range request.ContainerRequests {
		variables, err := r.environment(c.DevicesIds)
		if err != nil {
			return nil, err
		}
		allocated := &pluginapi.ContainerAllocateResponse{Envs: variables}
		response.ContainerResponses = append(response.ContainerResponses, allocated)
	}
	return response, nil
}
