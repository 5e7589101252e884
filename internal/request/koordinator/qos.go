package koordinator

import (
	"errors"
	"fmt"

	"github.com/corral-nri/corral/config"
)

// qos is the strategy of qosKey.
type qos struct {
	LSRClass, LSClass, BEClass, SystemClass classQoS
	Policies                                struct{ CPUPolicy word }
}

type classQoS struct {
	CPUQOS     cpuQoS
	MemoryQOS  memoryQoS
	ResctrlQOS resctrlQoS
}

type cpuQoS struct {
	Enable, CoreExpeller     bool
	GroupIdentity, SchedIdle int
}

// memoryQoS is also the form of a pod's memoryKey.
type memoryQoS struct {
	Enable                                              bool
	MinLimitPercent, LowLimitPercent, ThrottlingPercent int
	WmarkRatio, WmarkScalePermill, WmarkMinAdj          int
	PriorityEnable, Priority, OOMKillGroup              int
}

type resctrlQoS struct {
	Enable                                               bool
	CATRangeStartPercent, CATRangeEndPercent, MBAPercent int
}

var defaultServiceQoS = classQoS{
	CPUQOS:     cpuQoS{CoreExpeller: true, GroupIdentity: 2},
	MemoryQOS:  memoryQoS{WmarkRatio: 95, WmarkScalePermill: 20, WmarkMinAdj: -25},
	ResctrlQOS: resctrlQoS{CATRangeEndPercent: 100, MBAPercent: 100},
}

var defaultQoS = qos{
	LSRClass: defaultServiceQoS,
	LSClass:  defaultServiceQoS,
	BEClass: classQoS{
		CPUQOS:     cpuQoS{GroupIdentity: -1},
		MemoryQOS:  memoryQoS{WmarkRatio: 95, WmarkScalePermill: 20, WmarkMinAdj: 50},
		ResctrlQOS: resctrlQoS{CATRangeEndPercent: 30, MBAPercent: 100},
	},
	SystemClass: classQoS{
		MemoryQOS:  memoryQoS{WmarkScalePermill: 50},
		ResctrlQOS: defaultServiceQoS.ResctrlQOS,
	},
}

type namedClass struct {
	name  string
	class config.Class
	classQoS
}

func (q qos) classes() []namedClass {
	return []namedClass{
		{name: "lsrClass", class: config.Critical, classQoS: q.LSRClass},
		{name: "lsClass", class: config.Service, classQoS: q.LSClass},
		{name: "beClass", class: config.Batch, classQoS: q.BEClass},
		{name: "systemClass", class: config.System, classQoS: q.SystemClass},
	}
}

func (q qos) check() error {
	for _, c := range q.classes() {
		if err := errors.Join(c.MemoryQOS.check(), c.CPUQOS.check(), c.ResctrlQOS.check()); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return oneOf("cpuPolicy", q.Policies.CPUPolicy, "groupIdentity", "coreSched")
}

// translate returns the classes that have settings, or nil.
func (q qos) translate() map[config.Class]config.ClassQoS {
	settings := map[config.Class]config.ClassQoS{}
	for _, c := range q.classes() {
		own := config.ClassQoS{Memory: c.MemoryQOS.translate(), Cache: c.ResctrlQOS.translate()}
		if own != (config.ClassQoS{}) {
			settings[c.class] = own
		}
	}
	if len(settings) == 0 {
		return nil
	}
	return settings
}

func (q qos) unsupported() []string {
	coreSched := q.Policies.CPUPolicy == "coreSched"
	var notes []string
	for _, c := range q.classes() {
		where := qosKey + ": " + c.name
		notes = append(notes, c.MemoryQOS.unsupported(where)...)
		if note := c.CPUQOS.unsupported(c.class, coreSched); note != "" {
			notes = append(notes, where+": "+note)
		}
	}
	return notes
}

func (c cpuQoS) check() error {
	return errors.Join(
		within("groupIdentity", c.GroupIdentity, -1, 2),
		within("schedIdle", c.SchedIdle, 0, 1),
	)
}

// unsupported passes over a low rank for batch work, which always runs at idle priority.
func (c cpuQoS) unsupported(class config.Class, coreSched bool) string {
	const instead = "; batch work, and only that, runs at idle priority"
	batch := class == config.Batch
	ranked := batch && c.GroupIdentity >= 0 || !batch && c.GroupIdentity != 0
	switch {
	case !c.Enable:
		return ""
	case coreSched && c.CoreExpeller:
		return "coreExpeller needs a vendor kernel; batch work stays off exclusive cores, and suppression takes whole cores"
	case coreSched && (c.SchedIdle == 1) != batch:
		return "schedIdle has no effect" + instead
	case !coreSched && ranked:
		return "groupIdentity needs a vendor kernel" + instead
	}
	return ""
}

func (m memoryQoS) check() error {
	return errors.Join(
		within("minLimitPercent", m.MinLimitPercent, 0, 100),
		within("lowLimitPercent", m.LowLimitPercent, 0, 100),
		within("throttlingPercent", m.ThrottlingPercent, 0, 100),
		within("wmarkRatio", m.WmarkRatio, 0, 100),
		within("wmarkScalePermill", m.WmarkScalePermill, 1, 1000),
		within("wmarkMinAdj", m.WmarkMinAdj, -25, 50),
		within("priorityEnable", m.PriorityEnable, 0, 1),
		within("priority", m.Priority, 0, 12),
		within("oomKillGroup", m.OOMKillGroup, 0, 1),
	)
}

func (m memoryQoS) translate() config.MemoryQoS {
	if !m.Enable {
		return config.MemoryQoS{}
	}
	return config.MemoryQoS{
		MinPercent:   m.MinLimitPercent,
		LowPercent:   m.LowLimitPercent,
		HighPercent:  m.ThrottlingPercent,
		OOMKillGroup: m.OOMKillGroup == 1,
	}
}

func (m memoryQoS) unsupported(where string) []string {
	if !m.Enable {
		return nil
	}
	var notes []string
	if m.WmarkRatio != 0 || m.WmarkMinAdj != 0 {
		notes = append(notes, where+": wmarkRatio, wmarkScalePermill and wmarkMinAdj need a vendor kernel; "+
			"throttlingPercent is the nearest")
	}
	if m.PriorityEnable != 0 {
		notes = append(notes, where+": priorityEnable and priority need a vendor kernel; "+
			"the OOM killer goes by the pod's QoS class")
	}
	return notes
}

func (r resctrlQoS) check() error {
	return errors.Join(
		within("catRangeStartPercent", r.CATRangeStartPercent, 0, 99),
		within("catRangeEndPercent", r.CATRangeEndPercent, r.CATRangeStartPercent+1, 100),
		within("mbaPercent", r.MBAPercent, 0, 100),
	)
}

func (r resctrlQoS) translate() *config.CacheQoS {
	if !r.Enable {
		return nil
	}
	return &config.CacheQoS{
		StartPercent:     r.CATRangeStartPercent,
		EndPercent:       r.CATRangeEndPercent,
		BandwidthPercent: r.MBAPercent,
	}
}
