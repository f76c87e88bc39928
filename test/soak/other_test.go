//go:build soak && !linux

package soak

import "testing"

func TestSoak(t *testing.T) { t.Fatal("the soak needs Linux, for /proc, flock and setsid") }
