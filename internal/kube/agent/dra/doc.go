// Package dra is the driver dra.cpu of Dynamic Resource Allocation. It publishes a node's dra pools as
// ResourceSlices, and passes the claims that the kubelet prepares on to the daemon.
package dra

import (
	_ "k8s.io/dynamic-resource-allocation/kubeletplugin"
	_ "k8s.io/dynamic-resource-allocation/resourceslice"
)
