package manifest

import (
	"math/big"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/suggest"
	"github.com/corral-nri/corral/internal/yamldoc"
)

type amounts struct{ milliCPU, memory int64 }

type resources struct {
	requests, limits amounts
	hugepages        map[int64]int64
	pooler           map[string]int64
}

func (r resources) none() bool { return r.requests == amounts{} && r.limits == amounts{} }

func (r resources) guaranteed() bool {
	return r.requests == r.limits && r.limits.milliCPU > 0 && r.limits.memory > 0
}

func readResources(v yamldoc.Value) resources {
	var r resources
	fields := v.Pick("requests", "limits")
	requests, limits := fields["requests"].Pick("cpu", "memory"), fields["limits"].Pick("cpu", "memory")
	r.requests.milliCPU, r.limits.milliCPU = readRange(requests["cpu"], limits["cpu"], 1000)
	r.requests.memory, r.limits.memory = readRange(requests["memory"], limits["memory"], 1)
	for _, entry := range append(fields["requests"].Entries(), fields["limits"].Entries()...) {
		if strings.HasPrefix(entry.Key, config.PoolerDomain) {
			if r.pooler == nil {
				r.pooler = map[string]int64{}
			}
			r.pooler[entry.Key] = readQuantity(entry, 1) // the limit comes last
		}
		const prefix = "hugepages-"
		if len(entry.Key) < len(prefix) || !strings.EqualFold(entry.Key[:len(prefix)], prefix) {
			continue
		}
		pageSize, ok := parseQuantity(entry.Key[len(prefix):], 1)
		if !ok || pageSize == 0 {
			entry.Failf("does not name a page size; write hugepages-2Mi or hugepages-1Gi")
		} else if bytes := readQuantity(entry, 1); bytes > 0 {
			if r.hugepages == nil {
				r.hugepages = map[int64]int64{}
			}
			r.hugepages[pageSize] = bytes
		}
	}
	return r
}

// readRange takes the limit for a missing request, as Kubernetes does.
func readRange(request, limit yamldoc.Value, scale int64) (requested, limited int64) {
	limited = readQuantity(limit, scale)
	if !request.Present() {
		return limited, limited
	}
	if requested = readQuantity(request, scale); limited > 0 && requested > limited {
		request.Failf("is more than the limit on line %d; lower it, or raise the limit", limit.Line)
	}
	return requested, limited
}

func readQuantity(v yamldoc.Value, scale int64) int64 {
	const want = "a quantity such as 2, 500m or 1Gi"
	text, present := v.Scalar(want)
	amount, ok := parseQuantity(text, scale)
	if present && !ok {
		v.Failf("must be %s, not %s", want, suggest.Quote(text))
	}
	return amount
}

var (
	decimalSuffixes = map[string]string{"n": "e-9", "u": "e-6", "m": "e-3", "k": "e3", "M": "e6", "G": "e9", "T": "e12", "P": "e15", "E": "e18"}
	binarySuffixes  = map[string]uint{"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
)

// parseQuantity returns a Kubernetes quantity times scale, rounded up.
// Kubernetes' own parser would add a megabyte to the daemon.
func parseQuantity(text string, scale int64) (amount int64, ok bool) {
	const longest, longestExponent = 40, len("e+18")
	suffix := strings.TrimLeft(strings.TrimPrefix(text, "+"), "0123456789.")
	number, factor := strings.TrimSuffix(text, suffix), big.NewInt(scale)
	if exponent, found := decimalSuffixes[suffix]; found {
		number += exponent
	} else if shift, found := binarySuffixes[suffix]; found {
		factor.Lsh(factor, shift)
	} else if suffix != "" && len(suffix) <= longestExponent && (suffix[0] == 'e' || suffix[0] == 'E') {
		number += suffix
	} else if suffix != "" {
		return 0, false
	}
	if len(number) > longest {
		return 0, false
	}
	value, ok := new(big.Rat).SetString(number)
	if !ok {
		return 0, false
	}
	whole, rest := factor.QuoRem(factor.Mul(factor, value.Num()), value.Denom(), new(big.Int))
	if whole.Add(whole, big.NewInt(int64(rest.Sign()))); !whole.IsInt64() {
		return 0, false
	}
	return whole.Int64(), true
}
