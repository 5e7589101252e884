package config

import (
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

var (
	exclusiveKeys = slices.Concat([]string{"maxPerNamespace", "hold", "dra", "maxPriority"}, tuningKeys)
	sizeKeys      = []string{"cpus", "count", "countPerNUMA", "near", "numaNodes"}
	accessKeys    = []string{"namespaces", "disabled", "counted", "allowUnrequested"}
	otherKeys     = []string{"min", "convert", "locality", "groupBy", "defaults", "allow"}
	poolKeys      = slices.Concat([]string{"type"}, sizeKeys, accessKeys, otherKeys, exclusiveKeys)
	// optionKeys are not a pool's, but are read there to say where they belong.
	optionKeys = []string{"numa", "l3", "smt", "memory", "memoryKinds"}
)

func (c *Config) readPools(reserved, pools yamldoc.Value) {
	var owners cpuOwners
	fields := reserved.Fields("cpus", "count", "strict")
	c.Reserved = Reserved{
		Count:  fields["count"].Int(1, bitset.Limit),
		Strict: fields["strict"].Bool(),
		Line:   reserved.Line,
	}
	if fields["cpus"].Present() && fields["count"].Present() {
		fields["count"].Failf("cannot go with cpus; remove one of the two")
	}
	owners.strict = c.Reserved.Strict
	list, ok := readCPUList(fields["cpus"])
	if ok {
		c.Reserved.CPUs = new(list.CPUSet())
		owners.reserved = list
		owners.reservesNone = list.Empty()
	}
	for _, entry := range poolEntries(pools) {
		twin := c.Pool(entry.Key)
		switch {
		case !isName(entry.Key):
			entry.Failf("a pool's name must be %s", nameRule)
		case namesBatchResource(entry.Key):
			entry.Failf("is the name of one of corral's batch resources; rename the pool")
		case twin != nil:
			entry.Failf("differs only in letter case from the pool on line %d; rename one of the two", twin.Line)
		default:
			c.Pools = append(c.Pools, c.readPool(entry, &owners))
		}
	}
	c.addBuiltInPools()
}

func poolEntries(pools yamldoc.Value) []yamldoc.Value {
	entries := pools.Entries()
	if len(entries) > MaxPools {
		pools.Failf("has more than %d pools; remove some", MaxPools)
		return nil
	}
	return entries
}

// addBuiltInPools adds those that the file left out.
func (c *Config) addBuiltInPools() {
	for _, builtIn := range Default().Pools {
		replaced := builtIn.Type == Reclaimed && c.FirstOf(Reclaimed) != nil
		if replaced || c.Pool(builtIn.Name) != nil {
			continue
		}
		if builtIn.Type == Reclaimed {
			builtIn.Namespaces = c.Pool(SharedPool).Namespaces // whose CPUs it runs on
		}
		c.Pools = append(c.Pools, builtIn)
	}
}

func (c *Config) readPool(entry yamldoc.Value, owners *cpuOwners) Pool {
	fields := entry.FieldsAndStrays(poolKeys, optionKeys)
	pool := Pool{
		Name:             entry.Key,
		Type:             readChoice(fields["type"], Shared, Exclusive, Reclaimed),
		Count:            fields["count"].Int(1, bitset.Limit),
		CountPerNUMA:     fields["countPerNUMA"].Int(1, bitset.Limit),
		Near:             readDevice(fields["near"]),
		NUMANodes:        readNodeList(fields["numaNodes"]),
		Defaults:         readDefaults(fields["defaults"]),
		Namespaces:       readNamespaces(fields["namespaces"]),
		Allow:            readAllow(fields["allow"]),
		Disabled:         fields["disabled"].Bool(),
		Counted:          fields["counted"].Bool(),
		Convert:          fields["convert"].Bool(),
		Min:              fields["min"].Int(0, bitset.Limit),
		MaxPerNamespace:  fields["maxPerNamespace"].Int(1, bitset.Limit),
		HoldForPod:       readChoice(fields["hold"], "container", "pod") == "pod",
		AllowUnrequested: fields["allowUnrequested"].Bool(),
		Tuning:           readTuning(fields).Values,
		MaxPriority:      fields["maxPriority"].Int(1, highestPriority),
		Locality:         Locality(max(0, slices.Index(localityNames, readChoice(fields["locality"], localityNames...)))),
		DRA:              fields["dra"].Bool(),
		GroupBy:          readOption[Grouping](fields["groupBy"], groupingNames),
		Line:             entry.Line,
	}
	if entry.IsMap() && !fields["type"].Present() {
		entry.Failf("has no type; add type: shared, exclusive or reclaimed")
	}
	if builtIn := Default().Pool(pool.Name); builtIn != nil {
		if pool.Type != "" && pool.Type != builtIn.Type {
			fields["type"].Failf("the pool %s must keep type: %s; give this one another name",
				builtIn.Name, builtIn.Type)
		}
		pool.Name = builtIn.Name
		pool.Type = builtIn.Type
	}
	owners.assign(&pool, fields["cpus"])
	checkKeysSuit(&pool, fields)
	checkRealTimeKeys(&pool, fields)
	c.checkClaimKeys(&pool, fields)
	return pool
}

// refuseKeys fails those of the keys that are present.
func refuseKeys(fields map[string]yamldoc.Value, reason string, keys ...string) {
	for _, key := range keys {
		if field := fields[key]; field.Present() {
			field.Failf("%s", reason)
		}
	}
}

// checkKeysSuit refuses the keys that would have no effect on this pool.
func checkKeysSuit(pool *Pool, fields map[string]yamldoc.Value) {
	refuse := func(reason string, keys ...string) { refuseKeys(fields, reason, keys...) }
	if pool.Type == Shared {
		checkSharedOptions(pool, fields)
	}
	if pool.Type == Shared || pool.Type == Reclaimed {
		refuse("is only for exclusive pools; remove it, or use a pool with type: exclusive", exclusiveKeys...)
	}
	for _, key := range optionKeys {
		if pool.Type == Reclaimed || pool.Type == Shared && !slices.Contains(sharedOptions, key) {
			refuse("is only for an exclusive pool's defaults; remove it, or use a pool with type: exclusive", key)
		} else {
			refuse("is an option of the pool's containers; move it under defaults, as in defaults: {"+key+": ...}", key)
		}
	}
	switch {
	case pool.Type == Reclaimed:
		refuse("a reclaimed pool has no CPUs of its own; remove it", sizeKeys...)
	case fields["cpus"].Present():
		refuse("cannot go with cpus; remove one of the two", "count", "countPerNUMA", "near", "numaNodes")
	case fields["count"].Present() && fields["countPerNUMA"].Present():
		refuse("cannot go with count; remove one of the two", "countPerNUMA")
	case pool.Name == SharedPool:
		refuse("is not for the pool named shared, which every node needs; give this one another name",
			"near", "numaNodes")
	case !fields["count"].Present() && !fields["countPerNUMA"].Present():
		refuse("says where corral picks the pool's CPUs, but not how many; add count or countPerNUMA",
			"near", "numaNodes")
	case fields["near"].Present():
		refuse("cannot go with near; remove one of the two", "numaNodes")
	}
	switch {
	case pool.Type == Reclaimed:
		refuse("is not for a reclaimed pool, whose containers get only what is idle; remove it",
			"counted", "allowUnrequested", "defaults", "allow")
	case pool.Name == SharedPool:
		refuse("is not for the pool named shared, where containers go by default; remove it", "counted", "disabled")
	case pool.HasOwnCPUs() && !pool.Counted:
		refuse("cannot be false for a pool with CPUs of its own, which is always counted; remove it", "counted")
	}
	if pool.isOtherThan(Reclaimed) {
		refuse("is only for reclaimed pools; remove it, or use a pool with type: reclaimed", "convert")
	}
	if pool.isOtherThan(Shared) {
		refuse("is only for shared pools; remove it, or use a pool with type: shared", "locality")
	}
	size := max(pool.Count, pool.CPUs.Size())
	if pool.Name != SharedPool {
		refuse("is only for the pool named shared, which the others borrow from; move it there", "min")
	} else if size > 0 && pool.Min > size {
		fields["min"].Failf("is more than the pool's %d CPUs; lower it", size)
	}
}
