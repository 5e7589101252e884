package config

import (
	"cmp"
	"maps"
	"time"
)

// Colocation is the settings of the engine that lends idle CPU to reclaimed
// pools. A block that is nil is off.
//
// The agent sends it to a daemon that may be of another version, so its JSON keys must stay.
type Colocation struct {
	Period   time.Duration      `json:"Period"` // 0 means DefaultPeriod
	Offer    *Offer             `json:"Offer"`
	Suppress *Suppress          `json:"Suppress"`
	Evict    Evict              `json:"Evict"`
	Burst    *Burst             `json:"Burst"`
	Classes  map[Class]ClassQoS `json:"Classes"`
	Line     int                `json:"Line"`
}

// DefaultPeriod is the time between two rounds of the engine.
const DefaultPeriod = time.Second

// Over returns c, with base's blocks where it has none of its own.
func (c Colocation) Over(base Colocation) Colocation {
	c.Offer = cmp.Or(c.Offer, base.Offer)
	c.Suppress = cmp.Or(c.Suppress, base.Suppress)
	c.Burst = cmp.Or(c.Burst, base.Burst)
	c.Evict.Memory = cmp.Or(c.Evict.Memory, base.Evict.Memory)
	c.Evict.Starvation = cmp.Or(c.Evict.Starvation, base.Evict.Starvation)
	if base.Classes != nil {
		own := c.Classes
		c.Classes = maps.Clone(base.Classes)
		maps.Copy(c.Classes, own)
	}
	return c
}

// Measure says what counts as the services' share of a resource.
type Measure string

// The measures.
const (
	ByUsage    Measure = "usage"
	ByRequests Measure = "requests"
	ByLarger   Measure = "larger" // of the two, pod by pod
)

// Offer says how much of the node is advertised to batch pods.
type Offer struct {
	CPU      Reclaim       `json:"CPU"`
	Memory   Reclaim       `json:"Memory"`
	As       []Dialect     `json:"As"`
	Window   time.Duration `json:"Window"`   // over which use is averaged
	Interval time.Duration `json:"Interval"` // between two calculations
	// RefreshAfter is when a smaller change than MinChangePercent is published.
	RefreshAfter     time.Duration `json:"RefreshAfter"`
	StaleAfter       time.Duration `json:"StaleAfter"`
	MinChangePercent float64       `json:"MinChangePercent"`
}

// Reclaim is the offer of one resource: Percent of it, less the services' share.
type Reclaim struct {
	Percent    int     `json:"Percent"`
	By         Measure `json:"By"`
	MaxPercent *int    `json:"MaxPercent"`
}

// DefaultOffer returns the values of keys that are left out.
func DefaultOffer() Offer {
	return Offer{
		CPU:              Reclaim{Percent: 60, By: ByUsage},
		Memory:           Reclaim{Percent: 65, By: ByUsage},
		As:               []Dialect{Koordinator, Katalyst},
		Window:           5 * time.Minute,
		Interval:         time.Minute,
		RefreshAfter:     5 * time.Minute,
		StaleAfter:       15 * time.Minute,
		MinChangePercent: 10,
	}
}

// Suppress limits batch work to Percent of the CPUs, less the services' share.
type Suppress struct {
	Percent    int     `json:"Percent"`
	MinPercent int     `json:"MinPercent"`
	MinCPUs    int     `json:"MinCPUs"`
	ByQuota    bool    `json:"ByQuota"`
	Measure    Measure `json:"Measure"`
}

// Evict holds the triggers for evicting batch pods.
type Evict struct {
	Memory     *MemoryEvict `json:"Memory"`
	Starvation *Starvation  `json:"Starvation"`
	Overcommit *Overcommit  `json:"Overcommit"`
	Tolerance  *Tolerance   `json:"Tolerance"`
	Exempt     []string     `json:"Exempt"` // keys of labels or annotations
}

// MemoryEvict frees memory from Percent in use down to LowerPercent.
type MemoryEvict struct {
	Percent         int  `json:"Percent"`
	LowerPercent    int  `json:"LowerPercent"`
	UnmeasuredFirst bool `json:"UnmeasuredFirst"`
}

// Starvation evicts once batch work may use at most LowerPercent of what it
// requests, and does use UsagePercent of that, until the rest gets UpperPercent.
type Starvation struct {
	LowerPercent int           `json:"LowerPercent"`
	UpperPercent int           `json:"UpperPercent"`
	UsagePercent int           `json:"UsagePercent"`
	Window       time.Duration `json:"Window"`
	AgainstOffer bool          `json:"AgainstOffer"` // and not against the suppressed limit
}

// Overcommit evicts while batch requests are more than so many times the offer.
type Overcommit struct {
	CPU    float64 `json:"CPU"`
	Memory float64 `json:"Memory"`
}

// Tolerance evicts a pod once requests have been more than MaxRate times the batch CPUs, or its own rate, for After.
type Tolerance struct {
	MaxRate float64       `json:"MaxRate"`
	After   time.Duration `json:"After"`
}

// Burst lets services go past their CPU limit for a while.
type Burst struct {
	Kernel        bool `json:"Kernel"`
	Quota         bool `json:"Quota"`
	KernelPercent int  `json:"KernelPercent"`
	QuotaPercent  int  `json:"QuotaPercent"`
	// Period is how long a full burst of the quota may last; nil means for ever.
	Period *time.Duration `json:"Period"`
	// PoolPercent is the load of the shared CPUs from which quotas fall back.
	PoolPercent int `json:"PoolPercent"`
}

// Class is a container's rank for memory protection and cache.
type Class string

// The classes.
const (
	Critical Class = "critical"
	Service  Class = "service"
	Batch    Class = "batch"
	System   Class = "system"
)

// ClassQoS is what a class's containers get.
type ClassQoS struct {
	Memory MemoryQoS `json:"Memory"`
	Cache  *CacheQoS `json:"Cache"`
}

// MemoryQoS sets memory.min and memory.low from the request, and memory.high between the request and the limit.
type MemoryQoS struct {
	MinPercent   int  `json:"MinPercent"`
	LowPercent   int  `json:"LowPercent"`
	HighPercent  int  `json:"HighPercent"`
	OOMKillGroup bool `json:"OOMKillGroup"`
}

// CacheQoS is a range of the L3 cache's ways, and a share of the memory bandwidth.
type CacheQoS struct {
	StartPercent     int `json:"StartPercent"`
	EndPercent       int `json:"EndPercent"`
	BandwidthPercent int `json:"BandwidthPercent"`
}
