package source

import (
	"context"
	"errors"
	"net/http"
)

// ErrNoSensor is a BMC that answers, but lacks the reading.
var ErrNoSensor = errors.New("the BMC has no such reading")

// resource is the parts of Redfish's Sensor, Thermal, Power and EnvironmentMetrics that matter here.
// A null reading is none, and not 0.
type resource struct {
	Name         string
	Reading      *float64
	Temperatures []struct {
		Name           string
		ReadingCelsius *float64
	}
	PowerControl []struct{ PowerConsumedWatts *float64 }
	PowerWatts   struct{ Reading *float64 }
}

// A sensor is a resource's name, and where in it the reading is.
type sensor struct {
	name    string
	reading func(resource) *float64
}

var inletSensors = []sensor{
	{name: "Chassis/System.Embedded.1/Sensors/SystemBoardInletTemp", reading: dellInlet},
	{name: "Chassis/1/Sensors/128L0", reading: lenovoInlet},
	{name: "Chassis/1/Thermal", reading: supermicroInlet},
}

func dellInlet(r resource) *float64 { return r.Reading }

func lenovoInlet(r resource) *float64 {
	if r.Name != "Ambient Temp" {
		return nil
	}
	return r.Reading
}

func supermicroInlet(r resource) *float64 {
	for _, t := range r.Temperatures {
		if t.Name == "System Temp" {
			return t.ReadingCelsius
		}
	}
	return nil
}

func environmentWatts(r resource) *float64 { return r.PowerWatts.Reading }

func consumedWatts(r resource) *float64 {
	if len(r.PowerControl) == 0 {
		return nil
	}
	return r.PowerControl[0].PowerConsumedWatts
}

// BMC reads one quantity over and over, and keeps to the sensor that gave it.
type BMC struct{ known *sensor }

// InletTemperature is in °C.
func (b *BMC) InletTemperature(ctx context.Context, c Client, endpoint string) (float64, error) {
	if b.known != nil {
		return b.readFirst(ctx, c, endpoint, *b.known)
	}
	return b.readFirst(ctx, c, endpoint, inletSensors...)
}

// Watts is the draw of the first chassis that tells it.
func (b *BMC) Watts(ctx context.Context, c Client, endpoint string) (float64, error) {
	if b.known != nil {
		return b.readFirst(ctx, c, endpoint, *b.known)
	}
	all, err := c.members(ctx, endpoint, "Chassis")
	if err != nil {
		return 0, err
	}
	var sensors []sensor
	for _, chassis := range all {
		sensors = append(sensors,
			sensor{name: chassis + "/EnvironmentMetrics", reading: environmentWatts},
			sensor{name: chassis + "/Power", reading: consumedWatts})
	}
	return b.readFirst(ctx, c, endpoint, sensors...)
}

// readFirst returns the first reading that one of the sensors has, and remembers which.
func (b *BMC) readFirst(ctx context.Context, c Client, endpoint string, sensors ...sensor) (float64, error) {
	b.known = nil
	failure := ErrNoSensor
	for _, s := range sensors {
		r, err := getRedfish[resource](ctx, c, endpoint, s.name)
		value := s.reading(r)
		switch {
		case err == nil && value != nil:
			b.known = &s
			return *value, nil
		case errors.Is(err, ErrNoAnswer), errors.Is(err, statusError(http.StatusUnauthorized)):
			return 0, err // the other sensors would fare no better
		case err != nil && !errors.Is(err, statusError(http.StatusNotFound)):
			failure = err
		}
	}
	return 0, failure
}
