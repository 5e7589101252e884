package workload

import "github.com/corral-nri/corral/config"

// A ClaimUse is an entry of a pod's spec.resourceClaims.
type ClaimUse struct {
	Name       string   // as the pod's containers refer to it
	Containers []string // those that do
	// Object names a ResourceClaim or, with FromTemplate, a ResourceClaimTemplate.
	Object       string
	FromTemplate bool
	Spec         *ClaimSpec // nil if the object is not known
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
