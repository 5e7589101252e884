package publish

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/volcano"
)

// A Policy is how a node aligns the containers of whole CPUs in Guaranteed pods.
type Policy struct {
	Name string // as the kubelet's topology manager has it
	Pool string // whose free CPUs are published; empty for none
}

// Policies are what a node does, and so may declare.
type Policies struct {
	Plain   Policy // for a pod that asks for nothing
	Volcano Policy // for one that has Volcano's annotation
	wanted  string
}

// PoliciesOf reads them from a pool file. wanted is the policy of the pods that Volcano is to send.
func PoliciesOf(cfg *config.Config, wanted string) Policies {
	p := Policies{Plain: Policy{Name: volcano.None}, Volcano: Policy{Name: volcano.None}, wanted: wanted}
	byDefault, err := request.PoolFor(cfg, config.Exclusive, "")
	if err != nil {
		return p // nothing can be pinned
	}
	p.Plain.Pool = byDefault
	if policy, ok := ruledPolicy(cfg); ok {
		p.Plain = policy
		p.Volcano = policy
	}
	if cfg.Speaks(config.Volcano) {
		p.Volcano = Policy{Name: wanted, Pool: p.Plain.Pool}
	}
	return p
}

// ruledPolicy returns that of the first rule for all such containers, if it pins them.
// A narrower rule before it is an exception that the operator has made.
func ruledPolicy(cfg *config.Config) (Policy, bool) {
	for _, rule := range cfg.Rules {
		if !takesAllWholeGuaranteed(rule.Match) {
			continue
		}
		pool := cfg.Pool(rule.Use.Pool)
		if pool == nil || pool.Type != config.Exclusive {
			return Policy{}, false
		}
		if rule.Use.WithDefaults(pool.Defaults).NUMA == config.NUMASingle {
			return Policy{Name: volcano.SingleNode, Pool: pool.Name}, true
		}
		return Policy{Name: volcano.BestEffort, Pool: pool.Name}, true
	}
	return Policy{}, false
}

func takesAllWholeGuaranteed(m config.Match) bool {
	guaranteed := m.QoS == "" || m.QoS == config.Guaranteed
	whole := m.WholeCPUs == nil || *m.WholeCPUs
	narrowed := len(m.Namespaces) > 0 || len(m.Labels) > 0 || m.Container != "" || m.RuntimeHandler != ""
	return guaranteed && whole && !narrowed
}

// Shortfall is empty unless a policy that refuses pods is wanted, and the node does not hold all pods to it.
func (p Policies) Shortfall() string {
	refuses := p.wanted == volcano.Restricted || p.wanted == volcano.SingleNode
	if !refuses || p.Plain.Name == volcano.SingleNode {
		return ""
	}
	return fmt.Sprintf("The topology policy %s does not hold for Guaranteed pods that do not ask for it; add the rule "+
		"{match: {qos: Guaranteed, wholeCPUs: true}, use: {pool: exclusive, numa: single}} to the pool file", p.wanted)
}
