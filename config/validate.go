package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// ErrUnknownPool is in the error of a placement that names a pool which the file lacks.
var ErrUnknownPool = errors.New("unknown pool")

// Validate checks that the pools of an annotation's or a rule's placement exist and suit its options.
func (c *Config) Validate(p Placement) error {
	pool := c.Pool(p.Pool)
	if pool == nil {
		return unknownPool(p.Pool, c.poolNames(""))
	}
	if pool.DRA {
		const advice = "ask for its CPUs with a ResourceClaim of the class dra.cpu, or use another pool"
		return fmt.Errorf("the pool %q has dra: true, so it serves only claims; %s", pool.Name, advice)
	}
	if only := p.withoutSharedOptions(); only.HasOptions() && pool.isOtherThan(Exclusive) {
		const advice = "write pool: exclusive, or remove it"
		options := strings.Join(only.options(), ", ")
		return fmt.Errorf("{%s} is only for an exclusive pool, and %q is a %s pool; %s",
			options, pool.Name, pool.Type, advice)
	}
	if p.Confines() && pool.Type == Reclaimed {
		return fmt.Errorf("{%s} is not for the reclaimed pool %q, which keeps no CPUs for its containers; "+
			"use a shared pool, or remove it", strings.Join(p.options(), ", "), pool.Name)
	}
	if p.Shared == "" {
		return nil
	}
	if err := c.validateShared(pool, p.Shared); err != nil {
		return fmt.Errorf("shared: %w", err)
	}
	return nil
}

// ValidateAnnotation is Validate, and also checks that only an exclusive pool is tuned.
func (c *Config) ValidateAnnotation(a Annotation) error {
	if err := c.Validate(a.Placement); err != nil {
		return err
	}
	if pool := c.Pool(a.Placement.Pool); a.Tuning.Keys != 0 && pool.isOtherThan(Exclusive) {
		return fmt.Errorf("tuning (%s) is only for an exclusive pool, and %q is a %s pool; "+
			"write pool: exclusive, or remove it", a.Tuning.Keys, pool.Name, pool.Type)
	}
	return nil
}

// CheckSuits returns an error if t needs a container to stay on its own CPUs, and a placement gives it others.
func (t Tuning) CheckSuits(p Placement) error {
	switch {
	case p.Shared == "":
	case t.Scheduler.Policy.RealTime():
		return fmt.Errorf("the policy %s would starve the containers of pool %q; remove the option shared",
			t.Scheduler.Policy, p.Shared)
	case t.Isolate:
		return errors.New("a container in a partition can run on no other CPUs; " +
			"remove the option shared, or else isolate and balance")
	}
	return nil
}

// validateShared checks the pool whose CPUs a container of an exclusive pool is to get as well.
func (c *Config) validateShared(exclusive *Pool, name string) error {
	shared := c.Pool(name)
	switch {
	case shared == nil:
		return unknownPool(name, c.poolNames(Shared))
	case shared.isOtherThan(Shared):
		advice := suggest.FixName("", c.poolNames(Shared))
		return fmt.Errorf("the pool %q has type %s, not shared; %s", shared.Name, shared.Type, advice)
	case exclusive.Tuning.Isolate:
		const advice = "remove shared, or use another pool"
		return fmt.Errorf("the pool %q has isolate: true, so its containers can run on no other CPUs; %s",
			exclusive.Name, advice)
	}
	return nil
}

// isOtherThan is false for a pool without a type, which exists only while Parse is on its way to reporting that.
func (p *Pool) isOtherThan(poolType PoolType) bool { return p.Type != poolType && p.Type != "" }

func unknownPool(name string, known []string) error {
	return fmt.Errorf("%w %s; %s", ErrUnknownPool, suggest.Quote(name), suggest.FixName(name, known))
}

// Canonical returns p with its pools spelt as the file spells them.
func (c *Config) Canonical(p Placement) Placement {
	if pool := c.Pool(p.Pool); pool != nil {
		p.Pool = pool.Name
	}
	if pool := c.Pool(p.Shared); pool != nil {
		p.Shared = pool.Name
	}
	return p
}

// poolNames lists the pools of a type, or of any for "", that a placement can name.
func (c *Config) poolNames(poolType PoolType) []string {
	var names []string
	for i := range c.Pools {
		pool := &c.Pools[i]
		if !pool.Disabled && !pool.DRA && (poolType == "" || pool.Type == poolType) {
			names = append(names, pool.Name)
		}
	}
	return names
}
