// Package all lists the ways in which a pod can ask for CPUs.
package all

import (
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/cpupooler"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/request/openshift"
	"github.com/corral-nri/corral/internal/request/planned"
	"github.com/corral-nri/corral/internal/request/volcano"
)

// Sources is every source, in the order that request.Draft describes.
var Sources = request.Resolver{
	koordinator.Source,
	katalyst.Source,
	cpupooler.Source,
	native.Source,
	volcano.Source,
	openshift.Hooks,
	openshift.Source,
	planned.Source,
}
