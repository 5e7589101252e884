// Command gpudriver is the kubelet's plugin for a device that does not exist. It prepares every claim, with no edits.
//
//	gpudriver NAME
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"google.golang.org/grpc"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "gpudriver:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("want the driver's name")
	}
	name := args[0]
	listener, err := net.Listen("unix", "/var/lib/kubelet/plugins_registry/"+name+".sock")
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, registrar{name: name})
	dra.RegisterDRAPluginServer(server, plugin{})
	return server.Serve(listener)
}

type registrar struct {
	registration.UnimplementedRegistrationServer
	name string
}

// GetInfo names no endpoint, so the kubelet calls the plugin at the same socket.
func (r registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type:              registration.DRAPlugin,
		Name:              r.name,
		SupportedVersions: []string{dra.DRAPluginService},
	}, nil
}

func (registrar) NotifyRegistrationStatus(
	context.Context, *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

type plugin struct {
	dra.UnimplementedDRAPluginServer
}

func (plugin) NodePrepareResources(
	_ context.Context, request *dra.NodePrepareResourcesRequest,
) (*dra.NodePrepareResourcesResponse, error) {
	results := map[string]*dra.NodePrepareResourceResponse{}
	for _, claim := range request.GetClaims() {
		results[claim.GetUid()] = &dra.NodePrepareResourceResponse{}
	}
	return &dra.NodePrepareResourcesResponse{Claims: results}, nil
}

func (plugin) NodeUnprepareResources(
	_ context.Context, request *dra.NodeUnprepareResourcesRequest,
) (*dra.NodeUnprepareResourcesResponse, error) {
	results := map[string]*dra.NodeUnprepareResourceResponse{}
	for _, claim := range request.GetClaims() {
		results[claim.GetUid()] = &dra.NodeUnprepareResourceResponse{}
	}
	return &dra.NodeUnprepareResourcesResponse{Claims: results}, nil
}
