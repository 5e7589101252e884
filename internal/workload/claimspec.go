package workload

import (
	"slices"

	"github.com/corral-nri/corral/config"
)

// A ClaimUse is an entry of a pod's spec.resourceClaims.
type ClaimUse struct {
	Name  string // as the pod's containers refer to it
	Users []ClaimUser
	// Object names a ResourceClaim or, with FromTemplate, a ResourceClaimTemplate.
	Object       string
	FromTemplate bool
	Spec         *ClaimSpec // nil if the object is not known
}

// A ClaimUser is an entry of a container's resources.claims.
type ClaimUser struct {
	Container string
	Request   string // empty for all of the claim's
}

// ContainersWith returns the containers that get the devices of any of some requests.
func (u *ClaimUse) ContainersWith(requests []string) []string {
	var containers []string
	for _, user := range u.Users {
		if user.Request == "" || slices.Contains(requests, user.Request) {
			containers = append(containers, user.Container)
		}
	}
	return slices.Compact(containers)
}

// A ClaimSpec is a claim as its author wrote it, before the scheduler has chosen its devices.
type ClaimSpec struct {
	Requests    []DeviceRequest
	Constraints []DeviceConstraint
	Options     config.Placement
}

// A DeviceRequest is met by the first of its choices that can be. One with `exactly` has a single choice.
type DeviceRequest []DeviceChoice

// A DeviceChoice asks for devices of one class.
type DeviceChoice struct {
	// Names are what constraints can call it: its request's name and, under firstAvailable, REQUEST/SUBREQUEST.
	Names []string
	Class string
	Count int
	// MilliCPU is what it asks of each device's capacity dra.cpu/cpu, or 0 if it names no amount.
	MilliCPU int64
}

// A DeviceConstraint has the devices of some requests agree in an attribute or, with Distinct, differ in it.
type DeviceConstraint struct {
	Requests  []string // empty for all
	Attribute string
	Distinct  bool
}
