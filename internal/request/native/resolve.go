package native

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
)

// Apply takes the first that applies of the container's own annotation, its pod's, a dialect's wish and
// the rules. An annotation may go with a wish, to name a pool of the same type and its options.
func (r *reading) Apply(d *request.Draft) error {
	d.Placed = true
	if d.Final {
		return nil
	}
	if r.unknownKey != "" {
		return unknownKey(r.unknownKey, d.Container.Name)
	}
	annotated, err := r.applyAnnotation(d)
	switch {
	case err != nil:
		return err
	case annotated && d.Wish == nil:
		return nil
	case annotated:
		return applyWish(d, true)
	}
	err = applyUnannotated(d)
	if r.pod != nil && !d.Exclusive() {
		d.Origin.PassedOver = fmt.Sprintf("Its pod's %s passes it over, because an exclusive pool needs "+
			"a whole number of CPUs, and it requests %s.", r.pod().origin.Text, cpuRequest(d.MilliCPU))
	}
	return err
}

// applyUnannotated places a container to which none of corral's annotations applies.
func applyUnannotated(d *request.Draft) error {
	if d.Wish != nil {
		return applyWish(d, false)
	}
	if rule := firstRule(d); rule != nil {
		d.Origin = request.Origin{Kind: request.ByRule, Text: rule.String()}
		d.AskTuning(d.Origin, rule.Tuning)
		return place(d, rule.Use, cpuRequest(d.MilliCPU))
	}
	applyQoSClass(d)
	return nil
}

func (r *reading) applyAnnotation(d *request.Draft) (applies bool, err error) {
	a := r.own(d.Container.Name)
	isPods := a == nil && r.pod != nil
	if isPods {
		a = r.pod()
	}
	if a == nil {
		return false, nil
	}
	blamed := a.blamedIn(d.Container)
	err = a.err
	if err == nil {
		d.Written = &a.Placement
		err = d.Config.ValidateAnnotation(a.Annotation)
	}
	if err == nil && !isPods {
		err = r.checkOwnScope(d, a.Placement)
	}
	if err != nil {
		d.Origin = a.origin
		return false, fmt.Errorf("%s: %w", blamed.Text, err)
	}
	if a.Placement.WholePod && d.Wish != nil {
		d.Origin = a.origin
		return false, request.Conflict(a.origin, d.Wish.Origin)
	}
	requested := cpuRequest(d.MilliCPU)
	if d.Wish != nil && d.Wish.Type == config.Exclusive {
		requested = cpuRequest(1000 * int64(d.Wish.Placement.CPUs))
	}
	if isPods && !a.Placement.WholePod && !requested.isWhole() && isExclusive(d.Config, a.Placement) {
		return false, nil // such as a sidecar
	}
	pool := d.Config.Pool(a.Placement.Pool)
	d.Origin = blamed
	d.Forbid(a.origin, pool.CheckAllows(a.Placement))
	d.AskTuning(a.origin, a.Tuning)
	if err := place(d, d.Config.Canonical(a.Placement), requested); err != nil {
		// No other request would help in a pool that is closed.
		if closed := pool.CheckOpenTo(d.Pod.Namespace); closed != nil {
			return true, fmt.Errorf("%s: %w", blamed.Text, closed)
		}
		return true, err
	}
	d.Origin = a.origin // as a node tells it, which sees no resources
	return true, nil
}

// applyWish places a container as a dialect asks. If annotated, the draft has its annotation's placement.
func applyWish(d *request.Draft, annotated bool) error {
	wish := d.Wish
	placement := wish.Placement
	if annotated {
		if !agrees(d.Config, d.Request.Placement, wish) {
			return request.Conflict(d.Origin, wish.Origin)
		}
		placement = d.Request.Placement
		placement.NUMA = cmp.Or(placement.NUMA, wish.Placement.NUMA)
		placement.SMT = cmp.Or(placement.SMT, wish.Placement.SMT)
		placement.Memory = cmp.Or(placement.Memory, wish.Placement.Memory)
		placement.Stated |= wish.Placement.Stated
	}
	d.Origin = wish.Origin
	pool, err := request.PoolFor(d.Config, wish.Type, placement.Pool)
	if err != nil {
		return fmt.Errorf("%s: %w", wish.Origin.Text, err)
	}
	d.Forbid(wish.Origin, checkAllows(d.Config.Pool(pool), wish))
	placement.Pool = pool
	d.Request.Placement = placement
	d.Request.Traits = wish.Traits
	d.Request.Earlier = wish.Earlier
	return nil
}

// checkAllows holds a dialect to a pool's allow, by the options that its words stand for.
func checkAllows(pool *config.Pool, wish *request.Wish) error {
	options := wish.Placement
	options.CPUs = 0 // which is its request
	if wish.NodesSMT {
		options.SMT = pool.Defaults.SMT
	}
	if err := pool.CheckAllows(options); err != nil {
		return err
	}
	if wish.Traits.WholeNodes {
		return pool.CheckAllowsOption("numa")
	}
	return nil
}

func agrees(cfg *config.Config, named config.Placement, wish *request.Wish) bool {
	if named.NUMA == config.NUMASpread && wish.Traits.MostNodes != allocator.AnyNumber {
		return false
	}
	samePool := wish.Placement.Pool == "" || strings.EqualFold(wish.Placement.Pool, named.Pool)
	return samePool && cfg.Pool(named.Pool).Type == wish.Type && named.CPUs == wish.Placement.CPUs
}

func applyQoSClass(d *request.Draft) {
	if !d.Node.Hints.BestEffortIsBatch || d.Pod.QoS != config.BestEffort {
		return
	}
	pool := d.Config.FirstOf(config.Reclaimed)
	if pool == nil || pool.CheckOpenTo(d.Pod.Namespace) != nil {
		return
	}
	d.Request.Placement = config.Placement{Pool: pool.Name}
	d.Origin = request.Origin{Kind: request.ByQoSClass, Text: "its BestEffort class, under Koordinator's settings"}
}

func isExclusive(cfg *config.Config, p config.Placement) bool {
	return cfg.Pool(p.Pool).Type == config.Exclusive
}

// place gives the draft a placement, and settles how many CPUs an exclusive one means.
func place(d *request.Draft, p config.Placement, requested cpuRequest) error {
	switch pool := d.Config.Pool(p.Pool); {
	case pool.Type != config.Exclusive:
	case p.WholePod:
		return placeInSet(d, p, pool)
	case p.CPUs == 0 && requested.isWhole():
		p.CPUs = requested.cpus()
	case p.CPUs == 0:
		fix := "set resources.requests.cpu to " + strconv.Itoa(requested.cpus()+1)
		if requested.cpus() > 0 || pool.AllowUnrequested {
			p.CPUs = max(requested.cpus(), 1)
			fix += ", or write " + p.String()
		}
		return fmt.Errorf("%s: the pool %q needs a whole number of CPUs, and the container requests %s; %s",
			d.Origin.Text, pool.Name, requested, fix)
	case p.CPUs > requested.cpus() && !pool.AllowUnrequested:
		return moreThanRequested(d, p, requested)
	}
	d.Request.Placement = p
	return nil
}

func moreThanRequested(d *request.Draft, p config.Placement, requested cpuRequest) error {
	scope := allocator.ContainerScope
	if d.Wish != nil {
		scope = d.Wish.Traits.Scope
	}
	// The pod may request enough, in which case the advice below would not help.
	if err := d.CheckRequestIsKnown(requested.cpus(), scope); err != nil {
		return err
	}
	return fmt.Errorf("%s: cpus: %d is more than the container requests (%s); "+
		"set resources.requests.cpu to %[2]d, or give the pool %[4]q allowUnrequested: true",
		d.Origin.Text, p.CPUs, requested, d.Config.Pool(p.Pool).Name)
}

// A cpuRequest is in thousandths of a CPU.
type cpuRequest int64

func (r cpuRequest) isWhole() bool { return r > 0 && r%1000 == 0 }

// cpus rounds down.
func (r cpuRequest) cpus() int { return int(max(0, r) / 1000) }

func (r cpuRequest) String() string {
	switch {
	case r <= 0:
		return "none"
	case r.isWhole():
		return strconv.Itoa(r.cpus())
	}
	return strconv.FormatInt(int64(r), 10) + "m"
}
