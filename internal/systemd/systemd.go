// Package systemd sets the runtime properties of units, over systemd's private
// D-Bus socket, which needs no bus daemon.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/godbus/dbus/v5"

	"github.com/corral-nri/corral/internal/bitset"
)

// Socket is the private socket, below the host's root.
const Socket = "run/systemd/private"

// Properties are the values to set. An empty one is left as it is.
type Properties struct {
	CPUs, Mems     bitset.Set
	QuotaPerSecond uint64 // microseconds; the greatest value means none
}

// Client connects on first use, and again after a failure.
type Client struct {
	socket string
	conn   *dbus.Conn
}

// NewClient returns a client of the socket at a path.
func NewClient(socket string) *Client { return &Client{socket: socket} }

// Close drops the connection. The client can still be used.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // it is of no more use either way
		c.conn = nil
	}
}

func (c *Client) connect(ctx context.Context) error {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return err
	}
	// The handshake takes no context of its own.
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if c.conn, err = dbus.NewConn(socket); err != nil {
		return errors.Join(err, socket.Close())
	}
	return c.conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
}

type property struct {
	Name  string
	Value dbus.Variant
}

// SetProperties sets a unit's properties until it stops. A unit that has gone is no error.
func (c *Client) SetProperties(ctx context.Context, unit string, p Properties) (err error) {
	if c.conn == nil || !c.conn.Connected() {
		c.Close()
		err = c.connect(ctx)
	}
	if err == nil {
		const untilItStops = true
		err = c.conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
			CallWithContext(ctx, "org.freedesktop.systemd1.Manager.SetUnitProperties", 0, unit, untilItStops, p.list()).Err
	}
	if refusal, ok := errors.AsType[dbus.Error](err); err == nil || ok && refusal.Name == "org.freedesktop.systemd1.NoSuchUnit" {
		return nil
	}
	c.Close()
	return fmt.Errorf("setting the properties of %s: %w", unit, err)
}

func (p Properties) list() (list []property) {
	if !p.CPUs.Empty() {
		list = append(list, property{"AllowedCPUs", mask(p.CPUs)})
	}
	if !p.Mems.Empty() {
		list = append(list, property{"AllowedMemoryNodes", mask(p.Mems)})
	}
	if p.QuotaPerSecond > 0 {
		list = append(list, property{"CPUQuotaPerSecUSec", dbus.MakeVariant(p.QuotaPerSecond)})
	}
	return list
}

// mask is systemd's form of a set: a bit each, the lowest byte first.
func mask(set bitset.Set) dbus.Variant {
	members := set.List()
	bytes := make([]byte, members[len(members)-1]/8+1)
	for _, n := range members {
		bytes[n/8] |= 1 << (n % 8)
	}
	return dbus.MakeVariant(bytes)
}
