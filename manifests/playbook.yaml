# Installs guard on a fleet, and rolls a manifest, a file or a restart through it one node at a time.
# Any variable may be left out.
#
#   ansible-playbook -i inventory playbook.yaml \
#     -e package=release/startup-monitor_0.1.0_amd64.deb \
#     -e 'manifest=manifests/{{inventory_hostname}}/kube-apiserver.yaml'
#
# | Variable    | Meaning                                                                            |
# | nodes       | The hosts or group (control_plane)                                                 |
# | package     | The .deb or .rpm on this machine                                                   |
# | guard_args  | Guard's flags. Without it, /etc/default/startup-monitor is left as it is.          |
# | manifest    | The manifest on this machine. kubeadm's hold the node's address: keep one per node. |
# | file, to    | A file on this machine, and the path on the node of the file that it replaces      |
# | restart     | The pods to restart, separated by spaces, or --stale                               |
# | apply_args  | More flags for `apply`. A change that cannot be undone needs --yes.                |
#
# A relative path starts from the folder where you run the command. With --check, a manifest is only rehearsed,
# and a file or a restart is skipped.
- name: Install startup-monitor
  hosts: "{{ nodes | default('control_plane') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Install the package
      when: package is defined
      block:
        - name: Make a folder for the package
          ansible.builtin.tempfile: { state: directory, prefix: startup-monitor. }
          register: package_folder
          changed_when: false
          check_mode: false

        - name: Copy the package
          ansible.builtin.copy:
            src: "{{ [lookup('env', 'PWD'), package | expanduser] | path_join }}"
            dest: "{{ package_folder.path }}/{{ package | basename }}"
            mode: "0644"
          changed_when: false
          check_mode: false

        - name: Install the .deb
          when: package is search('[.]deb$')
          ansible.builtin.apt:
            deb: "{{ package_folder.path }}/{{ package | basename }}"

        - name: Install the .rpm
          when: package is not search('[.]deb$')
          ansible.builtin.dnf:
            name: "{{ package_folder.path }}/{{ package | basename }}"
            # The build does not sign it. Check it against SHA256SUMS.
            disable_gpg_check: true
      always:
        - name: Remove the copy of the package
          when: package_folder.path is defined
          ansible.builtin.file: { path: "{{ package_folder.path }}", state: absent }
          changed_when: false
          check_mode: false

    - name: Set guard's flags
      when: guard_args is defined
      ansible.builtin.lineinfile:
        path: /etc/default/startup-monitor
        regexp: ^GUARD_ARGS=
        line: GUARD_ARGS={{ guard_args | quote }}
        create: true
        mode: "0644"
      register: guard_flags

    - name: Run guard
      when: (package is defined or guard_args is defined) and not ansible_check_mode
      ansible.builtin.systemd:
        name: startup-monitor-guard
        enabled: true
        state: "{{ 'restarted' if guard_flags is changed else 'started' }}"

- name: Roll out the change
  hosts: "{{ nodes | default('control_plane') }}"
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  tasks:
    # No pod reads it yet, and the manifest's rehearsal needs it.
    - name: Put a new file in place for the manifest
      when: manifest is defined and file is defined and not ansible_check_mode
      block:
        - name: Make the file's folder
          ansible.builtin.file: { path: "{{ to | dirname }}", state: directory }

        - name: Copy the file, unless it is there
          ansible.builtin.copy:
            src: "{{ [lookup('env', 'PWD'), file | expanduser] | path_join }}"
            dest: "{{ to }}"
            mode: "0600"
            force: false
          diff: false

    - name: Apply the manifest
      when: manifest is defined
      block:
        # The kubelet would run a copy that was put in its own folder.
        - name: Make a file for the manifest
          ansible.builtin.tempfile: { prefix: startup-monitor., suffix: .yaml }
          register: draft
          changed_when: false
          check_mode: false

        - name: Copy the manifest
          ansible.builtin.copy:
            src: "{{ [lookup('env', 'PWD'), manifest | expanduser] | path_join }}"
            dest: "{{ draft.path }}"
            mode: "0600"
          changed_when: false
          check_mode: false
          diff: false

        # Any exit code but 0 stops the rollout: 7 refused, 3 fell back, 4 failed.
        - name: Rehearse it, make it live, and wait for the verdict
          when: not ansible_check_mode
          ansible.builtin.command: startup-monitor apply {{ draft.path | quote }} {{ apply_args | default('') }}
          register: applied
          changed_when: applied.stdout is search('^wrote ', multiline=True)

        - name: Rehearse it, and change nothing
          when: ansible_check_mode
          ansible.builtin.command: startup-monitor check {{ draft.path | quote }}
          changed_when: false
          check_mode: false
      always:
        - name: Remove the copy of the manifest
          when: draft.path is defined
          ansible.builtin.file: { path: "{{ draft.path }}", state: absent }
          changed_when: false
          check_mode: false

    - name: Apply the file
      when: file is defined and not ansible_check_mode
      block:
        - name: Make a file for the new contents
          ansible.builtin.tempfile: { prefix: startup-monitor. }
          register: contents
          changed_when: false

        - name: Copy the new contents
          ansible.builtin.copy:
            src: "{{ [lookup('env', 'PWD'), file | expanduser] | path_join }}"
            dest: "{{ contents.path }}"
            mode: "0600"
          changed_when: false
          diff: false

        - name: Rehearse them, write them, and restart the pods that read them
          ansible.builtin.command: >-
            startup-monitor apply {{ contents.path | quote }} --to={{ to | quote }} {{ apply_args | default('') }}
          register: written
          changed_when: written.stdout is search('^(wrote|restarting) ', multiline=True)
      always:
        - name: Remove the copy of the new contents
          when: contents.path is defined
          ansible.builtin.file: { path: "{{ contents.path }}", state: absent }
          changed_when: false

    - name: Rehearse each pod, restart it, and wait for the verdict
      when: restart is defined and not ansible_check_mode
      ansible.builtin.command: startup-monitor restart {{ restart }}
      register: restarted
      changed_when: restarted.stdout is search('^restarting ', multiline=True)
