# The files are packed as they are. Node.js stays byte for byte the binary that the bill of materials names.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global unit startup-monitor-guard.service

Name: startup-monitor
Version: @VERSION@
Release: 1
Summary: Rolls a broken Kubernetes static pod back to its last good revision
License: Apache-2.0
AutoProv: no
Provides: bundled(nodejs) = @NODE_VERSION@
Requires: /usr/bin/flock

%description
Guard watches the kubelet's manifests folder, gives each edit a trial, and
restores the last revision that worked if the edit fails. It needs no API.

%install
cp -a "@FILES@/." "%{buildroot}"

%post
if [ "$1" -eq 1 ]; then
  systemctl --quiet enable %{unit} || :
  if [ -d /run/systemd/system ]; then systemctl daemon-reload && systemctl start %{unit} || :; fi
fi

%preun
if [ "$1" -eq 0 ]; then
  if [ -d /run/systemd/system ]; then systemctl stop %{unit} || :; fi
  systemctl --quiet disable %{unit} || :
fi

%postun
# The revisions stay: a live manifest may link to one, and an edit that was undone has no other copy.
if [ "$1" -eq 0 ]; then rm -rf /var/lib/startup-monitor; fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -ge 1 ]; then systemctl try-restart %{unit} || :; fi
fi

%files
%config(noreplace) /etc/default/startup-monitor
/usr/bin/startup-monitor
/usr/lib/startup-monitor
/usr/lib/systemd/system/%{unit}
/usr/share/bash-completion/completions/startup-monitor
/usr/share/startup-monitor
%doc /usr/share/doc/startup-monitor
%doc /usr/share/man/man8/startup-monitor.8.gz
%license /usr/share/licenses/startup-monitor
