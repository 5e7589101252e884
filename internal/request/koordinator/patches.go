package koordinator

import (
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

func (r *reading) readBurst(pod *workload.Pod) error {
	text, err := request.Annotation(pod, burstKey, maxSettingsBytes)
	if err != nil {
		return err
	}
	r.burst = r.parseBurst(text)
	return nil
}

// parseBurst returns a pod's changes to its node's settings, or nil if they are missing or malformed.
func (n *notes) parseBurst(text string) *request.BurstPatch {
	whole := defaultBurst
	var written struct {
		Policy                                                            word
		CPUBurstPercent, CFSQuotaBurstPercent, CFSQuotaBurstPeriodSeconds *int
	}
	wellFormed := decode(n, burstKey, text, &whole) && decode(n, burstKey, text, &written)
	if !wellFormed {
		return nil
	}
	if err := whole.check(); err != nil {
		n.ignore(burstKey, err)
		return nil
	}
	n.addOtherFields(burstKey, text, "policy", "cpuBurstPercent", "cfsQuotaBurstPercent", "cfsQuotaBurstPeriodSeconds")
	patch := &request.BurstPatch{KernelPercent: written.CPUBurstPercent, QuotaPercent: written.CFSQuotaBurstPercent}
	if written.Policy != "" {
		settings := whole.translate()
		patch.Kernel = new(settings.Kernel)
		patch.Quota = new(settings.Quota)
	}
	if written.CFSQuotaBurstPeriodSeconds != nil {
		patch.Period = new(seconds(*written.CFSQuotaBurstPeriodSeconds))
	}
	return patch
}

func (r *reading) readMemory(pod *workload.Pod) error {
	text, err := request.Annotation(pod, memoryKey, maxSettingsBytes)
	if err != nil {
		return err
	}
	r.memory = r.parseMemory(text)
	return nil
}

// parseMemory returns a pod's changes to its class's settings, or nil if they are missing or malformed.
func (n *notes) parseMemory(text string) *request.MemoryPatch {
	var choice struct{ Policy string }
	if !decode(n, memoryKey, text, &choice) {
		return nil
	}
	if choice.Policy == "none" {
		return replacing(memoryQoS{})
	}
	whole := memoryQoS{WmarkScalePermill: 50}
	var written struct{ MinLimitPercent, LowLimitPercent, ThrottlingPercent, OOMKillGroup *int }
	wellFormed := decode(n, memoryKey, text, &whole) && decode(n, memoryKey, text, &written)
	if !wellFormed {
		return nil
	}
	if err := whole.check(); err != nil {
		n.ignore(memoryKey, err)
		return nil
	}
	if err := oneOf("policy", choice.Policy, "default", "none", "auto"); err != nil {
		n.add("annotation " + memoryKey + ": " + err.Error())
	}
	n.addOtherFields(memoryKey, text, "policy", "minLimitPercent", "lowLimitPercent", "throttlingPercent",
		"oomKillGroup", "wmarkRatio", "wmarkScalePermill", "wmarkMinAdj", "priorityEnable", "priority")
	whole.Enable = true
	n.add(whole.unsupported("annotation " + memoryKey)...)
	// This policy starts from Koordinator's defaults, where all that corral can set is 0.
	if choice.Policy == "auto" {
		return replacing(whole)
	}
	patch := &request.MemoryPatch{
		MinPercent:  written.MinLimitPercent,
		LowPercent:  written.LowLimitPercent,
		HighPercent: written.ThrottlingPercent,
	}
	if written.OOMKillGroup != nil {
		patch.OOMKillGroup = new(*written.OOMKillGroup == 1)
	}
	return patch
}

// replacing returns the patch that leaves nothing of a class's settings.
func replacing(m memoryQoS) *request.MemoryPatch {
	return &request.MemoryPatch{
		MinPercent:   new(m.MinLimitPercent),
		LowPercent:   new(m.LowLimitPercent),
		HighPercent:  new(m.ThrottlingPercent),
		OOMKillGroup: new(m.OOMKillGroup == 1),
	}
}
