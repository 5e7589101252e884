package config

import (
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// mostPercent bounds the percentages that may pass 100.
const mostPercent = 10_000

func readColocation(v yamldoc.Value) Colocation {
	f := v.Fields("period", "offer", "suppress", "evict", "burst", "classes")
	c := Colocation{
		Period:   durationOr(f["period"], 0, 100*time.Millisecond),
		Offer:    optional(f["offer"], readOffer),
		Suppress: optional(f["suppress"], readSuppress),
		Evict:    readEvict(f["evict"]),
		Burst:    optional(f["burst"], readBurst),
		Classes:  readClasses(f["classes"]),
		Line:     v.Line,
	}
	if c.Offer == nil && c.Evict.needsOffer() {
		f["evict"].Failf("it measures against the offer, and there is none; add offer: {}")
	}
	return c
}

func (e Evict) needsOffer() bool {
	starvesAgainstOffer := e.Starvation != nil && e.Starvation.AgainstOffer
	return starvesAgainstOffer || e.Overcommit != nil
}

func readOffer(v yamldoc.Value) Offer {
	f := v.Fields("cpuPercent", "cpuBy", "maxCPUPercent", "memoryPercent", "memoryBy", "maxMemoryPercent",
		"as", "window", "interval", "refreshAfter", "staleAfter", "minChangePercent")
	o := DefaultOffer()
	o.CPU = readReclaim(o.CPU, f["cpuPercent"], f["cpuBy"], f["maxCPUPercent"])
	o.Memory = readReclaim(o.Memory, f["memoryPercent"], f["memoryBy"], f["maxMemoryPercent"])
	o.Window = durationOr(f["window"], o.Window, time.Second)
	o.Interval = durationOr(f["interval"], o.Interval, time.Second)
	o.RefreshAfter = durationOr(f["refreshAfter"], o.RefreshAfter, time.Second)
	o.StaleAfter = durationOr(f["staleAfter"], o.StaleAfter, time.Second)
	o.MinChangePercent = float64(intOr(f["minChangePercent"], int(o.MinChangePercent), 0, 100))
	if f["as"].Present() {
		o.As = nil
		for _, item := range f["as"].OneOrMore() {
			o.As = append(o.As, readChoice(item, Corral, Koordinator, Katalyst))
		}
	}
	return o
}

func readReclaim(usual Reclaim, percent, by, maxPercent yamldoc.Value) Reclaim {
	reclaim := Reclaim{
		Percent: intOr(percent, usual.Percent, 0, mostPercent),
		By:      readMeasure(by, ByUsage, ByRequests, ByLarger),
	}
	if maxPercent.Present() {
		reclaim.MaxPercent = new(maxPercent.Int(0, mostPercent))
	}
	return reclaim
}

func readMeasure(v yamldoc.Value, choices ...Measure) Measure {
	if !v.Present() {
		return ByUsage
	}
	return readChoice(v, choices...)
}

func readSuppress(v yamldoc.Value) Suppress {
	f := v.Fields("percent", "minPercent", "minCPUs", "by", "measure")
	return Suppress{
		Percent:    intOr(f["percent"], 65, 0, 100),
		MinPercent: f["minPercent"].Int(0, 100),
		MinCPUs:    intOr(f["minCPUs"], 1, 1, bitset.Limit),
		ByQuota:    readChoice(f["by"], "cpuset", "quota") == "quota",
		Measure:    readMeasure(f["measure"], ByUsage, ByRequests),
	}
}

func readEvict(v yamldoc.Value) Evict {
	f := v.Fields("memory", "starvation", "overcommit", "tolerance", "exempt")
	e := Evict{
		Memory:     optional(f["memory"], readMemoryEvict),
		Starvation: optional(f["starvation"], readStarvation),
		Overcommit: optional(f["overcommit"], readOvercommit),
		Tolerance:  optional(f["tolerance"], readTolerance),
	}
	for _, key := range f["exempt"].OneOrMore() {
		e.Exempt = append(e.Exempt, key.Text())
	}
	return e
}

func readMemoryEvict(v yamldoc.Value) MemoryEvict {
	f := v.Fields("percent", "lowerPercent", "unmeasuredFirst")
	percent := intOr(f["percent"], 70, 1, 100)
	return MemoryEvict{
		Percent:         percent,
		LowerPercent:    intOr(f["lowerPercent"], max(0, percent-2), 0, max(0, percent-1)),
		UnmeasuredFirst: f["unmeasuredFirst"].Bool(),
	}
}

func readStarvation(v yamldoc.Value) Starvation {
	f := v.Fields("lowerPercent", "upperPercent", "usagePercent", "window", "against")
	lower := intOr(f["lowerPercent"], 40, 1, 60)
	return Starvation{
		LowerPercent: lower,
		UpperPercent: intOr(f["upperPercent"], 60, lower, 99),
		UsagePercent: intOr(f["usagePercent"], 90, 0, 100),
		Window:       durationOr(f["window"], time.Minute, time.Second),
		AgainstOffer: readChoice(f["against"], "limit", "offer") == "offer",
	}
}

// readOvercommit also takes the list of Katalyst's flag, as in "NAME=5.0,NAME=2".
func readOvercommit(v yamldoc.Value) Overcommit {
	o := Overcommit{CPU: 5, Memory: 5}
	if v.IsMap() {
		f := v.Fields("cpu", "memory")
		o.CPU = ratioOr(f["cpu"], o.CPU)
		o.Memory = ratioOr(f["memory"], o.Memory)
		return o
	}
	for item := range strings.SplitSeq(v.Text(), ",") {
		name, ratio, found := strings.Cut(item, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "resource.katalyst.kubewharf.io/reclaimed_")
		switch {
		case name == "" && !found:
		case found && (name == "cpu" || name == "millicpu"):
			o.CPU = parseRatio(v, strings.TrimSpace(ratio))
		case found && name == "memory":
			o.Memory = parseRatio(v, strings.TrimSpace(ratio))
		default:
			v.Failf("has %s; write {cpu: 5, memory: 5}", suggest.Quote(item))
		}
	}
	return o
}

func readTolerance(v yamldoc.Value) Tolerance {
	f := v.Fields("maxRate", "after")
	return Tolerance{
		MaxRate: ratioOr(f["maxRate"], 5),
		After:   durationOr(f["after"], 5*time.Minute, 0),
	}
}

func readBurst(v yamldoc.Value) Burst {
	f := v.Fields("kernelPercent", "quotaPercent", "period", "poolPercent")
	b := Burst{
		KernelPercent: f["kernelPercent"].Int(0, 100),
		QuotaPercent:  intOr(f["quotaPercent"], 100, 100, mostPercent),
		PoolPercent:   intOr(f["poolPercent"], 50, 0, 100),
	}
	if f["period"].Present() {
		b.Period = new(durationOr(f["period"], 0, 0))
	}
	b.Kernel = b.KernelPercent > 0
	b.Quota = b.QuotaPercent > 100
	return b
}

func readClasses(v yamldoc.Value) map[Class]ClassQoS {
	fields := v.Fields(string(Critical), string(Service), string(Batch), string(System))
	if len(fields) == 0 {
		return nil
	}
	classes := map[Class]ClassQoS{}
	for name, class := range fields {
		parts := class.Fields("memory", "cache")
		classes[Class(name)] = ClassQoS{
			Memory: readMemoryQoS(parts["memory"]),
			Cache:  optional(parts["cache"], readCacheQoS),
		}
	}
	return classes
}

func readMemoryQoS(v yamldoc.Value) MemoryQoS {
	f := v.Fields("minPercent", "lowPercent", "highPercent", "oomKillGroup")
	return MemoryQoS{
		MinPercent:   f["minPercent"].Int(0, 100),
		LowPercent:   f["lowPercent"].Int(0, 100),
		HighPercent:  f["highPercent"].Int(0, 100),
		OOMKillGroup: f["oomKillGroup"].Bool(),
	}
}

func readCacheQoS(v yamldoc.Value) CacheQoS {
	f := v.Fields("startPercent", "endPercent", "bandwidthPercent")
	start := f["startPercent"].Int(0, 99)
	return CacheQoS{
		StartPercent:     start,
		EndPercent:       intOr(f["endPercent"], 100, start+1, 100),
		BandwidthPercent: intOr(f["bandwidthPercent"], 100, 1, 100),
	}
}
