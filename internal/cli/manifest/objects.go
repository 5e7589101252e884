package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

var (
	builtInGroups = []string{"", "apps", "batch", "extensions"}
	builtInKinds  = []string{
		"Pod", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob",
	}
)

// objects is what the files read so far hold.
type objects struct {
	options   Options
	workloads []*workloadObject
	handlers  map[string]string // of each RuntimeClass
	claims    map[objectID]*claimObject
	warnings  []string
}

// A source is a file, or standard input.
type source struct {
	name string
	// inFolder means that nobody named it, so it may well be no manifest.
	inFolder bool
}

// An objectID is how one object refers to another.
type objectID struct{ kind, namespace, name string }

func (id objectID) String() string { return fmt.Sprintf("the %s %s", id.kind, suggest.Quote(id.name)) }

// A workloadObject is a Pod, or an object that makes pods.
type workloadObject struct {
	id        objectID
	group     string // empty for Kubernetes' own
	generated bool   // its name is only the start of one
	where     string
	owners    []objectID
	finished  bool
	sets      []podSet
	warnings  []string // which matter only if its pods are planned
}

// A fileReader adds the objects of one file.
type fileReader struct {
	*objects
	from   source
	report yamldoc.Report
}

func (o *objects) read(from source, data []byte) error {
	if len(data) > MaxFileBytes {
		return fmt.Errorf("%s: larger than %d MiB; split it", from.name, MaxFileBytes>>20)
	}
	r := &fileReader{objects: o, from: from}
	documents := r.report.Parse(data)
	if documents == nil && !from.inFolder {
		o.warnings = append(o.warnings, from.name+": it is empty; did the command that makes it fail?")
	}
	for _, document := range documents {
		r.readAll(document.OneOrMore(), typeMeta{})
	}
	var errs []error
	for _, p := range slices.Compact(r.report.Problems) {
		errs = append(errs, fmt.Errorf("%s: %s", from.name, config.Problem{Line: p.Line, Message: p.Message}))
	}
	return errors.Join(errs...)
}

type typeMeta struct{ group, kind string }

// readType takes what is implied for an object that does not say, as in a PodList.
func readType(object yamldoc.Value, implied typeMeta) typeMeta {
	fields := object.Pick("apiVersion", "kind")
	t := typeMeta{group: implied.group, kind: textOr(fields["kind"], implied.kind)}
	if group, _, grouped := strings.Cut(strings.ToLower(text(fields["apiVersion"])), "/"); grouped {
		t.group = group
	}
	if slices.Contains(builtInGroups, t.group) {
		t.group = ""
	}
	at := slices.IndexFunc(builtInKinds, func(kind string) bool { return strings.EqualFold(kind, t.kind) })
	if at >= 0 {
		t.kind = builtInKinds[at]
	}
	return t
}

func (t typeMeta) builtIn() bool { return t.group == "" && slices.Contains(builtInKinds, t.kind) }

// misspelt reports whether the kind is likely meant to be a built-in workload's.
func (t typeMeta) misspelt() bool {
	if t.group != "" || t.builtIn() {
		return false
	}
	nearest, likely := suggest.Nearest(t.kind, builtInKinds)
	// Many real kinds contain a workload's name, as PodTemplate does.
	return likely && len(t.kind) <= len(nearest)+1 && strings.EqualFold(t.kind[:1], nearest[:1])
}

func (r *fileReader) readAll(list []yamldoc.Value, implied typeMeta) {
	for _, object := range list {
		if r.report.Full() {
			return
		}
		if r.from.inFolder && implied.kind == "" && isOtherData(object) {
			continue
		}
		r.readObject(object, readType(object, implied))
	}
}

// isOtherData recognizes what lies beside manifests, such as a chart's values or a pool file.
func isOtherData(object yamldoc.Value) bool {
	return !object.Has("kind") && !object.Has("metadata") && !object.Has("spec")
}

func (r *fileReader) readObject(object yamldoc.Value, t typeMeta) {
	switch lower := strings.ToLower(t.kind); {
	case !object.IsMap(): // reading it has reported that
	case t.kind == "":
		object.Failf("the object has no kind; add one, such as kind: Pod")
	case strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		object.Failf("the kind %s is not a plain word; %s", suggest.Quote(t.kind), suggest.FixName(t.kind, builtInKinds))
	case strings.HasSuffix(lower, "list") && object.Has("items"):
		r.readAll(object.Get("items").Items(), typeMeta{group: t.group, kind: t.kind[:len(t.kind)-len("list")]})
	case lower == "runtimeclass":
		if r.handlers == nil {
			r.handlers = map[string]string{}
		}
		r.handlers[text(object.Get("metadata").Get("name"))] = text(object.Get("handler"))
	case strings.EqualFold(t.kind, claimKind):
		r.readClaim(object, claimKind)
	case strings.EqualFold(t.kind, claimTemplateKind):
		r.readClaim(object, claimTemplateKind)
	default:
		r.readWorkload(object, t)
	}
}

// readWorkload adds an object if it runs containers.
func (r *fileReader) readWorkload(object yamldoc.Value, t typeMeta) {
	metadata := object.Get("metadata").Pick("name", "generateName", "namespace", "ownerReferences", "labels")
	name := text(metadata["name"])
	w := &workloadObject{
		id: objectID{
			kind:      t.kind,
			namespace: r.namespaceOr(metadata["namespace"]),
			name:      cmp.Or(name, strings.TrimSuffix(text(metadata["generateName"]), "-")),
		},
		group:     t.group,
		generated: name == "",
		where:     r.lineOf(object),
	}
	if t.misspelt() {
		r.warnings = append(r.warnings, fmt.Sprintf("%s: Kubernetes has no kind %s; %s",
			w.where, suggest.Quote(t.kind), suggest.FixName(t.kind, builtInKinds)))
	}
	found := findTemplates(object, t)
	for _, stray := range found.strays {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"%s: skipped containers of %s, as they are in no pod template that plan can read", r.lineOf(stray), w.id))
	}
	if len(found.templates) == 0 {
		return
	}
	if w.id.name == "" {
		object.Failf("the %s has no name; add metadata.name", t.kind)
		return
	}
	w.owners = readOwners(metadata["ownerReferences"], metadata["labels"], w.id.namespace)
	w.finished = hasFinished(object.Quiet().Get("status"), t)
	for _, template := range found.templates {
		template.reportTo(&r.report)
		set := template.read(t)
		if set.pod.Containers == nil {
			object.Failf("%s has no containers; check the indentation of its spec", w.id)
		}
		w.sets = append(w.sets, set)
	}
	misspelt := findMisspelt(object, found.templates, t)
	for _, mistake := range slices.Concat(misspelt, findMisplaced(found.templates, w.sets)) {
		w.warnings = append(w.warnings, fmt.Sprintf("%s: %s %s", r.lineOf(mistake.entry), w.id, mistake.message))
	}
	r.workloads = append(r.workloads, w)
}

func (o *objects) namespaceOr(written yamldoc.Value) string {
	return cmp.Or(text(written), o.options.Namespace, "default")
}

func (r *fileReader) lineOf(v yamldoc.Value) string {
	return fmt.Sprintf("%s: line %d", r.from.name, v.Line)
}

func text(v yamldoc.Value) string { return strings.TrimSpace(v.Text()) }

func textOr(v yamldoc.Value, absent string) string { return cmp.Or(text(v), absent) }
