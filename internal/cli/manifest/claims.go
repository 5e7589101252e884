package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	claimKind         = "ResourceClaim"
	claimTemplateKind = "ResourceClaimTemplate"
)

// These limits are the API server's.
const (
	maxClaimEntries = 32 // requests, constraints, or devices of one request
	maxChoices      = 8
)

// maxDriverEdits is how far from the name of corral's driver a misspelling of it is.
const maxDriverEdits = 2

// A claimObject is a ResourceClaim, or a template of one.
type claimObject struct {
	id       objectID
	where    string
	spec     workload.ClaimSpec
	warnings []string // which matter only if a planned pod has it
}

// A claimReader reads one claimObject.
type claimReader struct {
	*claimObject
	file *fileReader
}

func (r *fileReader) readClaim(object yamldoc.Value, kind string) {
	metadata := object.Get("metadata").Pick("name", "namespace")
	id := objectID{kind: kind, namespace: r.namespaceOr(metadata["namespace"]), name: text(metadata["name"])}
	if id.name == "" {
		return // no pod can refer to it
	}
	if first := r.claims[id]; first != nil {
		object.Failf("%s is already defined (%s); rename one of the two, or plan them apart", id, first.where)
		return
	}
	spec := object.Get("spec")
	devicesPath := "spec.devices"
	if kind == claimTemplateKind {
		spec = spec.Get("spec")
		devicesPath = "spec.spec.devices"
	}
	claim := claimReader{claimObject: &claimObject{id: id, where: r.lineOf(object)}, file: r}
	if !spec.Has("devices") {
		claim.warn(object, "has no "+devicesPath+", so it asks for nothing")
	}
	claim.readDevices(spec.Get("devices"))
	if r.claims == nil {
		r.claims = map[objectID]*claimObject{}
	}
	r.claims[id] = claim.claimObject
}

func (r claimReader) warn(v yamldoc.Value, message string) {
	r.warnings = append(r.warnings, fmt.Sprintf("%s: %s %s", r.file.lineOf(v), r.id, message))
}

// warnOfName takes a message with a %s for the name that stands where the driver's should.
func (r claimReader) warnOfName(name yamldoc.Value, format string) {
	problem := fmt.Sprintf(format, suggest.Quote(text(name)))
	r.warn(name, fmt.Sprintf("%s; did you mean %q?", problem, workload.ClaimDriver))
}

// isNearlyClaimDriver goes by edits alone, since a cluster may well have a class such as dra.cpu-fast.
func isNearlyClaimDriver(name string) bool {
	if name == workload.ClaimDriver || len(name) > len(workload.ClaimDriver)+maxDriverEdits {
		return false
	}
	return levenshtein.ComputeDistance(strings.ToLower(name), workload.ClaimDriver) <= maxDriverEdits
}

func namesCorral(driver string) bool {
	return strings.EqualFold(driver, "corral") || strings.EqualFold(driver, request.Domain)
}

func (r claimReader) readDevices(devices yamldoc.Value) {
	fields := devices.Fields("requests", "constraints", "config")
	var names []string
	for _, item := range atMost(maxClaimEntries, fields["requests"]) {
		choices := r.readRequest(item)
		for _, choice := range choices {
			names = append(names, choice.Names...)
		}
		r.spec.Requests = append(r.spec.Requests, choices)
	}
	for _, item := range atMost(maxClaimEntries, fields["constraints"]) {
		r.spec.Constraints = append(r.spec.Constraints, readConstraint(item, names))
	}
	r.spec.Options = r.readOptions(fields["config"])
}

// atMost returns the items of a list, or none if they are too many.
func atMost(limit int, list yamldoc.Value) []yamldoc.Value {
	items := list.Items()
	if len(items) > limit {
		list.Failf("has %d entries, and Kubernetes allows %d; remove some", len(items), limit)
		return nil
	}
	return items
}

func (r claimReader) readRequest(item yamldoc.Value) workload.DeviceRequest {
	fields := item.Pick("name", "exactly", "firstAvailable")
	name := text(fields["name"])
	switch {
	case !item.IsMap(): // reading it has reported that
		return nil
	case name == "":
		item.Failf("has no name; add one")
	case fields["exactly"].Present() == fields["firstAvailable"].Present():
		item.Failf("needs either exactly or firstAvailable, as in exactly: {deviceClassName: %s}", workload.ClaimDriver)
	}
	if fields["exactly"].Present() {
		return workload.DeviceRequest{r.readChoice(fields["exactly"], name)}
	}
	var choices workload.DeviceRequest
	for _, choice := range atMost(maxChoices, fields["firstAvailable"]) {
		choices = append(choices, r.readChoice(choice, name, name+"/"+text(choice.Get("name"))))
	}
	return choices
}

func (r claimReader) readChoice(v yamldoc.Value, names ...string) workload.DeviceChoice {
	fields := v.Pick("deviceClassName", "count", "allocationMode", "selectors", "capacity", "adminAccess")
	choice := workload.DeviceChoice{Names: names, Class: text(fields["deviceClassName"]), Count: 1}
	if choice.Class == "" && v.IsMap() {
		v.Failf("has no deviceClassName; add one, such as %s", workload.ClaimDriver)
	}
	if isNearlyClaimDriver(choice.Class) {
		r.warnOfName(fields["deviceClassName"], "asks for the class %s, which is not corral's")
	}
	if fields["count"].Present() {
		choice.Count = fields["count"].Int(1, maxClaimEntries)
	}
	if strings.EqualFold(text(fields["allocationMode"]), "All") {
		r.warn(fields["allocationMode"], "asks for all devices of a class, and plan gives it one; write a count")
	}
	if len(fields["selectors"].Items()) > 0 {
		r.warn(fields["selectors"], "has a CEL selector, which plan does not evaluate; the scheduler may choose otherwise")
	}
	if fields["capacity"].Get("requests").Has(workload.ClaimCapacity) {
		choice.Class = workload.ClaimDriver // whatever its name, the class is one of CPUs
	}
	if choice.Class == workload.ClaimDriver {
		choice.MilliCPU = readCapacity(fields["capacity"])
	}
	if choice.Class == workload.ClaimDriver && fields["adminAccess"].Bool() {
		fields["adminAccess"].Failf("is not for CPUs, which the scheduler would then not count; remove it")
	}
	return choice
}

func readCapacity(capacity yamldoc.Value) int64 {
	amount := capacity.Fields("requests")["requests"].Fields(workload.ClaimCapacity)[workload.ClaimCapacity]
	return readQuantity(amount, 1000)
}

// readConstraint takes the names that the claim's requests go by.
func readConstraint(item yamldoc.Value, names []string) workload.DeviceConstraint {
	fields := item.Fields("requests", "matchAttribute", "distinctAttribute")
	constraint := workload.DeviceConstraint{
		Attribute: cmp.Or(text(fields["matchAttribute"]), text(fields["distinctAttribute"])),
		Distinct:  fields["distinctAttribute"].Present(),
	}
	if item.IsMap() && fields["matchAttribute"].Present() == constraint.Distinct {
		item.Failf("needs either matchAttribute or distinctAttribute")
	}
	for _, entry := range atMost(maxClaimEntries, fields["requests"]) {
		name := text(entry)
		if !slices.Contains(names, name) {
			entry.Failf("the claim has no request %s; %s", suggest.Quote(name), suggest.FixName(name, names))
		}
		constraint.Requests = append(constraint.Requests, name)
	}
	return constraint
}

// readOptions reads the opaque config that is meant for corral.
func (r claimReader) readOptions(configs yamldoc.Value) config.Placement {
	var parameters [][]byte
	for _, item := range configs.Items() {
		opaque := item.Get("opaque").Pick("driver", "parameters")
		driver := text(opaque["driver"])
		if namesCorral(driver) || isNearlyClaimDriver(driver) {
			r.warnOfName(opaque["driver"], "has a config for the driver %s, which corral does not read")
		}
		if driver == workload.ClaimDriver && opaque["parameters"].Present() {
			parameters = append(parameters, asJSON(opaque["parameters"]))
		}
	}
	options, err := config.ParseClaimConfigs(parameters)
	if err != nil {
		configs.Failf("%s", err)
	}
	return options
}

// asJSON returns a value as a driver gets it, but with every scalar as a string.
func asJSON(v yamldoc.Value) json.RawMessage {
	var encoded []byte
	switch {
	case v.IsMap():
		members := map[string]json.RawMessage{}
		for _, entry := range v.Entries() {
			members[entry.Key] = asJSON(entry)
		}
		encoded, _ = json.Marshal(members) // nothing here can fail to encode
	case v.IsList():
		items := []json.RawMessage{}
		for _, item := range v.Items() {
			items = append(items, asJSON(item))
		}
		encoded, _ = json.Marshal(items)
	default:
		encoded, _ = json.Marshal(v.Text())
	}
	return encoded
}
