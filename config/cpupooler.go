package config

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// PoolerDomain starts the name of each of CPU-Pooler's resources.
const PoolerDomain = "nokia.k8s.io/"

const poolerFilePrefix = "poolconfig-"

// PoolerType returns the type that CPU-Pooler reads in a pool's name; "" is its default type.
func PoolerType(name string) PoolType {
	for _, t := range []PoolType{Exclusive, Shared} {
		if strings.HasPrefix(name, string(t)) {
			return t
		}
	}
	return ""
}

func hasPoolerName(pool yamldoc.Value) bool {
	return PoolerType(pool.Key) != "" || strings.HasPrefix(pool.Key, "default")
}

// isPoolerFile knows one by its name or its nodeSelector, unless a pool has a type, which only corral's have.
func isPoolerFile(name string, root yamldoc.Value) bool {
	var pools []yamldoc.Value
	if root.Has("pools") && root.Get("pools").IsMap() {
		pools = root.Get("pools").Entries()
	}
	for _, pool := range pools {
		if pool.Has("type") {
			return false
		}
	}
	selectsNodes := root.Has("nodeSelector") && len(pools) > 0
	return selectsNodes || strings.HasPrefix(name, poolerFilePrefix)
}

// A poolerReader turns what CPU-Pooler passes over in silence into warnings.
type poolerReader struct {
	*Config
	warnings Problems
	inForce  bool
}

func (r *poolerReader) warn(line int, format string, args ...any) {
	if len(r.warnings) < yamldoc.MaxProblems {
		r.warnings = append(r.warnings, Problem{Line: line, Message: fmt.Sprintf(format, args...), Warning: true})
	}
}

// refuseMixture is for what shows that a file was meant as corral's own, and would lose its meaning here.
func (r *poolerReader) refuseMixture(v yamldoc.Value, what string) {
	const why = "but no pool has a type, which makes this a file of CPU-Pooler's; give each pool a type"
	if r.inForce {
		r.warn(v.Line, "%s, %s", what, why)
	} else {
		v.Failf("%s, %s", what, why)
	}
}

// fields minds letter case, as CPU-Pooler does: another reading would give a node other pools.
// nativeKeys are those that a file of corral's own may have in the same place.
func (r *poolerReader) fields(v yamldoc.Value, nativeKeys []string, keys ...string) map[string]yamldoc.Value {
	fields := map[string]yamldoc.Value{}
	if v.IsNull() {
		return fields
	}
	for _, entry := range v.Entries() {
		nearest, likely := suggest.Nearest(entry.Key, keys)
		native, likelyNative := suggest.Nearest(entry.Key, nativeKeys)
		switch {
		case entry.Key == nearest && entry.IsNull():
		case entry.Key == nearest:
			fields[entry.Key] = entry
		case likelyNative && !slices.Contains(keys, native):
			r.refuseMixture(entry, fmt.Sprintf("%q is a key of corral's own", native))
		case likely:
			r.warn(entry.Line, "CPU-Pooler ignores the key %s, and so does corral; did you mean %q?",
				suggest.Quote(entry.Key), nearest)
		}
	}
	return fields
}

func readPooler(file parsedFile) (*Config, Problems) {
	root := file.root
	r := poolerReader{inForce: file.inForce, Config: &Config{
		Reserved:      Reserved{CPUs: new(cpuset.New())},
		Empty:         !root.Present(),
		DevicePools:   true,
		Lenient:       true,
		MatchAnyLabel: true,
	}}
	fields := r.fields(root, fileKeys, "pools", "nodeSelector")
	r.NodeSelector = readLabels(fields["nodeSelector"])
	entries := byKey(poolEntries(fields["pools"]))
	namedAsPoolers := strings.HasPrefix(file.Name, poolerFilePrefix) || slices.ContainsFunc(entries, hasPoolerName)
	if !namedAsPoolers && len(entries) > 0 {
		r.refuseMixture(fields["pools"], "no name starts with exclusive, shared or default")
	}
	for _, entry := range entries {
		r.readPool(entry)
	}
	if r.Pool(SharedPool) == nil {
		r.warn(root.Line, "there is no default pool, "+
			"so containers without a pool run on the CPUs that the other pools leave")
		r.Pools = append(r.Pools, Pool{Name: SharedPool, Type: Shared})
	}
	return r.Config, r.warnings
}

func (r *poolerReader) readPool(entry yamldoc.Value) {
	fields := r.fields(entry, slices.Concat(poolKeys, optionKeys), "cpus", "hyperThreadingPolicy")
	cpus, _ := readCPUList(fields["cpus"])
	multiThreaded := r.isMultiThreaded(fields["hyperThreadingPolicy"])
	poolType := PoolerType(entry.Key)
	isFirstDefault := strings.HasPrefix(entry.Key, "default") && r.Pool(SharedPool) == nil
	switch {
	case !isName(entry.Key):
		entry.Failf("a pool's name must be %s", nameRule)
		return
	case poolType == Shared && r.hasSharedResource():
		entry.Failf("is a second shared pool, and CPU-Pooler allows one; merge the two")
		return
	case cpus.Empty():
		r.warn(entry.Line, "pool %q has no CPUs, and is not used", entry.Key)
		return
	case poolType == "" && !isFirstDefault:
		r.warn(entry.Line, "pool %q is not used: it is neither exclusive nor shared, nor the first default pool",
			entry.Key)
		return
	}
	r.warnOfOverlaps(entry, cpus)
	if poolType == "" {
		r.addDefaultPool(entry, cpus)
		return
	}
	pool := Pool{
		Name:       entry.Key,
		Type:       poolType,
		CPUs:       cpus.CPUSet(),
		Resource:   PoolerDomain + entry.Key,
		AllThreads: multiThreaded && poolType == Exclusive,
		Line:       entry.Line,
	}
	if strings.EqualFold(pool.Name, SharedPool) { // that name is the default pool's
		pool.Name = pool.Resource
	}
	r.Pools = append(r.Pools, pool)
}

// addDefaultPool gives its CPUs to corral's shared pool, where containers go by default. Its own name stays as a
// pool that borrows them, to show in status.
func (r *poolerReader) addDefaultPool(entry yamldoc.Value, cpus bitset.Set) {
	r.Pools = append(r.Pools,
		Pool{Name: entry.Key, Type: Shared, Line: entry.Line},
		Pool{Name: SharedPool, Type: Shared, CPUs: cpus.CPUSet(), Line: entry.Line},
	)
	r.Rules = []Rule{{Use: Placement{Pool: entry.Key}, Line: entry.Line}}
}

func (r *poolerReader) isMultiThreaded(policy yamldoc.Value) bool {
	text := policy.Text()
	if !slices.Contains([]string{"", "singleThreaded", "multiThreaded"}, text) {
		r.warn(policy.Line, "hyperThreadingPolicy %s acts as singleThreaded; write singleThreaded or multiThreaded",
			suggest.Quote(text))
	}
	return text == "multiThreaded"
}

func (r *poolerReader) hasSharedResource() bool {
	return slices.ContainsFunc(r.Pools, func(p Pool) bool { return p.Type == Shared && p.Resource != "" })
}

func (r *poolerReader) warnOfOverlaps(entry yamldoc.Value, cpus bitset.Set) {
	for _, other := range r.Pools {
		both := cpus.And(bitset.From(other.CPUs))
		if !both.Empty() {
			r.warn(entry.Line, "pool %q overlaps the pool on line %d on %s; give each CPU to one pool",
				entry.Key, other.Line, shortList(both))
		}
	}
}
